// Escape times of the Mandelbrot set: each work-item leaves its loop at a time of its own.

__kernel void escape(__global int *steps, int width, int height, int most)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    float a = 3.0f * x / width - 2, b = 2.0f * y / height - 1, re = 0, im = 0;
    int step = 0;
    for (; step < most && re * re + im * im < 4; step++) {
        float next = re * re - im * im + a;
        im = 2 * re * im + b;
        re = next;
    }
    steps[y * width + x] = step;
}
