/* Yoshida's scheme as a plain loop over sources. The world is fixed at compile time, so that the compiler can
   make the most of it: BODIES, SOURCES and HELD count leading bodies, and KERNEL is the pull over the distance d. */
#include <math.h>
#include <string.h>

#define HORNER(name, x) horner(name, sizeof name / sizeof *name, x)

static inline double horner(const double *c, int n, double x) {
    double total = c[n - 1];
    for (int k = n - 2; k >= 0; k--) total = total * x + c[k];
    return total;
}

/* The C library has no K1, so this has the product's coefficients. */
static inline double k1(double z) {
    static const double i1[] = {K1_I1}, regular[] = {K1_REGULAR}, tail[] = {K1_TAIL};
    if (z > 2) return exp(-z) / sqrt(z) * HORNER(tail, 4 / z - 1);
    return 1 / z + z / 2 * (log(z / 2) * HORNER(i1, z * z / 4) - HORNER(regular, z * z / 4));
}

static inline void drift(double b[4][BODIES], double h) {
    for (int i = HELD; i < BODIES; i++) b[0][i] += h * b[2][i], b[1][i] += h * b[3][i];
}

static inline void kick(double b[4][BODIES], const double *strength, const double *response, double h) {
    for (int i = HELD; i < BODIES; i++) {
        double ax = 0, ay = 0;
        for (int j = 0; j < SOURCES; j++) {
            double dx = b[0][j] - b[0][i], dy = b[1][j] - b[1][i], d2 = dx * dx + dy * dy;
            if (d2 == 0) continue;
            double d = sqrt(d2), r2 = d2 + SOFTENING * SOFTENING, r = sqrt(r2), size = strength[j] * (KERNEL);
            ax += size * dx, ay += size * dy;
        }
        ax *= response[i], ay *= response[i];
        if (EXPANSION) ax += EXPANSION * b[0][i], ay += EXPANSION * b[1][i];
        b[2][i] += h * ax, b[3][i] += h * ay;
    }
}

/* A table's rows are x, y, vx, vy, strength and response. The first four are saved after each of its steps. */
void simulate(long count, long times, double h, const double (*tables)[6][BODIES], const long *steps,
              double (*saved)[4][BODIES]) {
    const double w = 1 / (2 - cbrt(2));
    for (long e = 0; e < count; e++) {
        double b[4][BODIES];
        const double *strength = tables[e][4], *response = tables[e][5];
        memcpy(b, tables[e], sizeof b);
        for (long t = e * times, n = 0; t < (e + 1) * times; t++) {
            for (; n < steps[t]; n++) {
                drift(b, h * w / 2), kick(b, strength, response, h * w);
                drift(b, h * (1 - w) / 2), kick(b, strength, response, h * (1 - 2 * w));
                drift(b, h * (1 - w) / 2), kick(b, strength, response, h * w);
                drift(b, h * w / 2);
            }
            memcpy(saved[t], b, sizeof b);
        }
    }
}
