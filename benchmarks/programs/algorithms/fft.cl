// Radix-2 FFTs in place, one for each row: a permutation, then a launch for each stage.

__kernel void reverse_bits(__global float2 *data, int bits)
{
    __global float2 *row = data + (get_global_id(1) << bits);
    uint i = get_global_id(0), j = 0;
    for (int bit = 0; bit < bits; bit++)
        j |= (i >> bit & 1) << (bits - 1 - bit);
    if (i < j) {
        float2 kept = row[i];
        row[i] = row[j];
        row[j] = kept;
    }
}

__kernel void butterflies(__global float2 *data, int n, int span)
{
    __global float2 *row = data + get_global_id(1) * n;
    int pair = get_global_id(0), k = pair & (span - 1), low = 2 * pair - k;
    float cosine, sine = sincos(-M_PI_F * k / span, &cosine);
    float2 a = row[low], b = row[low + span];
    float2 turned = (float2)(b.x * cosine - b.y * sine, b.x * sine + b.y * cosine);
    row[low] = a + turned;
    row[low + span] = a - turned;
}
