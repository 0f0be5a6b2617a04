// An affine warp: each pixel of the result is a bilinear sample of the source.

__constant sampler_t BILINEAR =
    CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;

__kernel void warp(__write_only image2d_t out, __read_only image2d_t in, float cosine, float sine)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x >= get_image_width(out) || at.y >= get_image_height(out))
        return;
    float2 d = convert_float2(at) + 0.5f - 0.5f * convert_float2(get_image_dim(out));
    float2 turned = (float2)(cosine * d.x - sine * d.y, sine * d.x + cosine * d.y);
    float2 from = turned + 0.5f * convert_float2(get_image_dim(in));
    write_imagef(out, at, read_imagef(in, BILINEAR, from));
}
