// A digest for each of many short messages (FIPS 180-4).

__constant uint SHA_START[8] = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
};
__constant uint SHA_ROUND[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

#define RIGHT(x, bits) rotate((x), 32u - (bits))

static void sha_compress(uint *state, const uchar *block)
{
    uint w[64], v[8];
    for (int t = 0; t < 16; t++)
        w[t] = (uint)block[4 * t] << 24 | block[4 * t + 1] << 16 | block[4 * t + 2] << 8
               | block[4 * t + 3];
    for (int t = 16; t < 64; t++) {
        uint far = w[t - 15], near = w[t - 2];
        w[t] = w[t - 16] + (RIGHT(far, 7) ^ RIGHT(far, 18) ^ far >> 3) + w[t - 7]
               + (RIGHT(near, 17) ^ RIGHT(near, 19) ^ near >> 10);
    }
    for (int k = 0; k < 8; k++)
        v[k] = state[k];
    for (int t = 0; t < 64; t++) {
        uint first = v[7] + (RIGHT(v[4], 6) ^ RIGHT(v[4], 11) ^ RIGHT(v[4], 25))
                     + bitselect(v[6], v[5], v[4]) + SHA_ROUND[t] + w[t];
        uint second = (RIGHT(v[0], 2) ^ RIGHT(v[0], 13) ^ RIGHT(v[0], 22))
                      + bitselect(v[0], v[1], v[0] ^ v[2]);
        for (int k = 7; k > 0; k--)
            v[k] = v[k - 1];
        v[4] += first;
        v[0] = first + second;
    }
    for (int k = 0; k < 8; k++)
        state[k] += v[k];
}

__kernel void sha_digest(__global uint *digests, __global const uchar *text,
                         __global const int *start)
{
    int i = get_global_id(0), length = start[i + 1] - start[i];
    __global const uchar *message = text + start[i];
    uint state[8];
    uchar block[64];
    for (int k = 0; k < 8; k++)
        state[k] = SHA_START[k];
    for (int done = 0; done < length + 9; done += 64) {
        for (int k = 0; k < 64; k++)
            block[k] = done + k < length ? message[done + k] : done + k == length ? 0x80 : 0;
        if (done + 64 >= length + 9)
            for (int k = 0; k < 4; k++)
                block[63 - k] = 8 * length >> 8 * k;
        sha_compress(state, block);
    }
    for (int k = 0; k < 8; k++)
        digests[8 * i + k] = state[k];
}
