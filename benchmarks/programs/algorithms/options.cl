// Black-Scholes prices, with a yearly rate of interest and a volatility that follows the seasons.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

static double normal_below(double x)
{
    return 0.5 * (1 + erf(x * M_SQRT1_2));
}

__kernel void price(__global double *call, __global double *put, __global const double *spot,
                    __global const double *strike, __global const double *years, double interest,
                    double dividend, int n)
{
    int i = get_global_id(0);
    if (i >= n)
        return;
    double t = years[i], phase = 2 * M_PI * t;
    double spread = (0.3 + 0.05 * sin(phase) + 0.02 * cos(2 * phase)) * sqrt(t);
    double asset = spot[i] * exp(-dividend * t), cash = strike[i] * pow(1 + interest, -t);
    double d = log(asset / cash) / spread + spread / 2;
    double value = asset * normal_below(d) - cash * normal_below(d - spread);
    call[i] = value;
    put[i] = value - asset + cash;
}
