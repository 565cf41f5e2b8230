/* Makes an ICC profile from colours that a file declares in another way, so any format can carry
 * them. */
#include <lcms2.h>
#include <math.h>
#include <stdlib.h>

#include "reader.h"

/* Codes of ITU-T H.273. */
enum { BT709 = 1, UNSPECIFIED = 2, GAMMA_22 = 4, GAMMA_28 = 5, LINEAR = 8, PQ = 16, HLG = 18 };

/* x and y of white, red, green and blue, by the code of the primaries. */
static const double gamuts[][8] = {
    [BT709] = {0.3127, 0.3290, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060},
    [UNSPECIFIED] = {0.3127, 0.3290, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060},
    [4] = {0.3100, 0.3160, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080},  /* NTSC of 1953 */
    [5] = {0.3127, 0.3290, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060},  /* PAL */
    [6] = {0.3127, 0.3290, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070},  /* NTSC */
    [7] = {0.3127, 0.3290, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070},  /* SMPTE 240M */
    [8] = {0.3100, 0.3160, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049},  /* Film */
    [9] = {0.3127, 0.3290, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046},  /* BT.2020 */
    [11] = {0.3140, 0.3510, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060}, /* DCI-P3 */
    [12] = {0.3127, 0.3290, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060}, /* Display P3 */
    [22] = {0.3127, 0.3290, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077}, /* EBU 3213 */
};

/* Takes the curve. */
static void declare(image_reader *reader, cmsToneCurve *curve, const double *p) {
    cmsCIExyY white = {p[0], p[1], 1};
    cmsCIExyYTRIPLE primaries = {{p[2], p[3], 1}, {p[4], p[5], 1}, {p[6], p[7], 1}};
    cmsHPROFILE profile =
        curve && white.y > 0
            ? cmsCreateRGBProfile(&white, &primaries, (cmsToneCurve *[]){curve, curve, curve})
            : NULL;
    cmsUInt32Number size = 0;
    if (profile && cmsSaveProfileToMem(profile, NULL, &size) && (reader->profile = malloc(size)) &&
        cmsSaveProfileToMem(profile, reader->profile, &size))
        reader->profile_size = size;
    if (profile)
        cmsCloseProfile(profile);
    cmsFreeToneCurve(curve);
}

static cmsToneCurve *make_curve(double gamma) {
    static const double srgb[] = {2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045};
    return gamma ? cmsBuildGamma(NULL, gamma) : cmsBuildParametricToneCurve(NULL, 4, srgb);
}

/* A gamma of 2.2 is how old programs say sRGB, and browsers take it so. */
void image_declare_gamma(image_reader *reader, double gamma, const double *points) {
    bool is_srgb = gamma == 0 || fabs(gamma - 2.2) < 0.03;
    for (size_t i = 0; points && i < 8; i++)
        is_srgb &= fabs(points[i] - gamuts[BT709][i]) < 0.001;
    if (!is_srgb)
        declare(reader, make_curve(gamma), points ? points : gamuts[BT709]);
}

/* These two give light as a share of HDR's reference white, which is 203 cd/m2 (BT.2408). */
static double decode_pq(double signal) {
    double root = pow(signal, 1 / 78.84375);
    return pow(fmax(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root), 16384 / 2610.0) * 10000 /
           203;
}

static double decode_hlg(double signal) {
    double scene = signal <= 0.5 ? signal * signal / 3
                                 : (exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
    return pow(scene, 1.2) * 1000 / 203;
}

/* A profile has nothing brighter than white. */
static cmsToneCurve *make_hdr_curve(double (*decode)(double)) {
    enum { COUNT = 1024 };
    cmsUInt16Number table[COUNT];
    for (int i = 0; i < COUNT; i++)
        table[i] = (cmsUInt16Number)lround(UINT16_MAX * fmin(decode(i / (COUNT - 1.0)), 1));
    return cmsBuildTabulatedToneCurve16(NULL, COUNT, table);
}

bool image_declare_codes(image_reader *reader, unsigned primaries, unsigned transfer) {
    /* Zero is sRGB's curve, which browsers also use for the curves of SDR video. */
    static const double gammas[HLG + 1] = {[GAMMA_22] = 2.2, [GAMMA_28] = 2.8, [LINEAR] = 1};
    if (primaries >= G_N_ELEMENTS(gamuts) || gamuts[primaries][0] == 0 || transfer > HLG)
        return false;
    if (transfer == PQ || transfer == HLG)
        declare(reader, make_hdr_curve(transfer == PQ ? decode_pq : decode_hlg), gamuts[primaries]);
    else if (gammas[transfer])
        declare(reader, make_curve(gammas[transfer]), gamuts[primaries]);
    else
        image_declare_gamma(reader, 0, gamuts[primaries]);
    return true;
}
