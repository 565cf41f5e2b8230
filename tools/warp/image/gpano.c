/* GPano, the XMP properties that place an image on a sphere. */
#include <math.h>
#include <string.h>

#include "reader.h"

#define NAMESPACE "http://ns.google.com/photos/1.0/panorama/"

static const char *const angle_names[IMAGE_NUM_ANGLES] = {
    "PoseHeadingDegrees",         "PosePitchDegrees",        "PoseRollDegrees",
    "InitialViewHeadingDegrees",  "InitialViewPitchDegrees", "InitialViewRollDegrees",
    "InitialHorizontalFOVDegrees"};

/* A property is an attribute or an element. Returns where its value starts, or NULL. */
static const char *find_value(const char *xmp, const char *name) {
    static const char space[] = " \t\r\n";
    for (const char *at = xmp; (at = strstr(at, name));) {
        bool has_prefix = at > xmp && at[-1] == ':';
        at += strlen(name);
        at += strspn(at, space);
        if (has_prefix && (*at == '=' || *at == '>'))
            return at + strspn(at, "=>'\" \t\r\n");
    }
    return NULL;
}

static double find_number(const char *xmp, const char *name) {
    const char *value = find_value(xmp, name);
    double number = value ? g_ascii_strtod(value, NULL) : 0;
    return fabs(number) < INT32_MAX ? number : 0;
}

/* Fractions stay right after a program has resized the image and left the numbers alone. */
image_sphere image_parse_gpano(const char *xmp, size_t size) {
    g_autofree char *text = g_strndup(xmp, size);
    const char *projection = text ? find_value(text, "ProjectionType") : NULL;
    if (!text || !strstr(text, NAMESPACE) ||
        (projection && !g_str_has_prefix(projection, "equirectangular")))
        return (image_sphere){0};

    image_sphere sphere = {.width = 1, .height = 1};
    double full_width = find_number(text, "FullPanoWidthPixels");
    double full_height = find_number(text, "FullPanoHeightPixels");
    double width = find_number(text, "CroppedAreaImageWidthPixels");
    double height = find_number(text, "CroppedAreaImageHeightPixels");
    if (full_height == 0)
        full_height = full_width / 2;
    if (width >= 1 && width <= full_width && height >= 1 && height <= full_height) {
        double left = find_number(text, "CroppedAreaLeftPixels") / full_width;
        double top = find_number(text, "CroppedAreaTopPixels") / full_height;
        sphere = (image_sphere){left - floor(left), CLAMP(top, 0, 1 - height / full_height),
                                width / full_width, height / full_height};
    }
    for (size_t i = 0; i < IMAGE_NUM_ANGLES; i++)
        sphere.angles[i] = find_number(text, angle_names[i]);
    return sphere;
}

char *image_print_gpano(const image *source) {
    const image_sphere *sphere = &source->sphere;
    double full_width = source->width / sphere->width;
    double full_height = source->height / sphere->height;
    GString *xmp = g_string_new(NULL);
    g_string_printf(xmp,
                    "<x:xmpmeta xmlns:x=\"adobe:ns:meta/\">"
                    "<rdf:RDF xmlns:rdf=\"http://www.w3.org/1999/02/22-rdf-syntax-ns#\">"
                    "<rdf:Description rdf:about=\"\" xmlns:GPano=\"" NAMESPACE "\""
                    " GPano:ProjectionType=\"equirectangular\" GPano:UsePanoramaViewer=\"True\""
                    " GPano:CroppedAreaImageWidthPixels=\"%u\""
                    " GPano:CroppedAreaImageHeightPixels=\"%u\""
                    " GPano:FullPanoWidthPixels=\"%.0f\" GPano:FullPanoHeightPixels=\"%.0f\""
                    " GPano:CroppedAreaLeftPixels=\"%.0f\" GPano:CroppedAreaTopPixels=\"%.0f\"",
                    source->width, source->height, full_width, full_height,
                    sphere->left * full_width, sphere->top * full_height);
    for (size_t i = 0; i < IMAGE_NUM_ANGLES; i++)
        if (sphere->angles[i] != 0)
            g_string_append_printf(xmp, " GPano:%s=\"%.9g\"", angle_names[i], sphere->angles[i]);
    g_string_append(xmp, "/></rdf:RDF></x:xmpmeta>");
    return g_string_free(xmp, FALSE);
}
