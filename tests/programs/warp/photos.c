/* What weir-warp keeps of a file: depth, frames, transparency and its place on the sphere. */
#include <stdlib.h>
#include <string.h>

#include "recipes.h"
#include "tool.h"

static void save(const char *path, blob file) {
    write_file(path, file.bytes, file.size);
    free(file.bytes);
}

/* The file must have 16 bits a sample. */
static image load_deep(const char *path) {
    image result;
    image_error error;
    FILE *file = fopen(path, "rbe");
    assert_non_null(file);
    image_reader *reader = image_open(file, &result, &error);
    assert_non_null(reader);
    assert_int_equal(image_get_contents(reader).sample_bits, 16);
    result.is_deep = true;
    result.pixels = malloc(2 * image_bytes(result.width, result.height));
    assert_true(image_read(reader, &result, &error));
    image_close(reader);
    assert_int_equal(fclose(file), 0);
    return result;
}

TEST(sixteen_bits_stay_where_the_output_holds_them) {
    PICTURE noise = picture_noise(2 * 21, 13, 1);
    save_png("a.png", &(image){21, 13, noise.pixels, .is_deep = true});
    assert_int_equal(tool_run("a.png -o b.tif --rotate 90"), 0);
    assert_int_equal(tool_run("b.tif -o b.tif --rotate 180"), 0);
    assert_int_equal(tool_run("b.tif -o c.png --rotate 90"), 0);
    PICTURE turned = load_deep("c.png");
    assert_memory_equal(turned.pixels, noise.pixels, 2 * image_bytes(21, 13));

    static const uint16_t dim[4] = {300, 301, 302, UINT16_MAX};
    uint16_t flat[32 * 32][4];
    for (size_t i = 0; i < sizeof flat / sizeof *flat; i++)
        memcpy(flat[i], dim, sizeof dim);
    save_png("flat.png", &(image){32, 32, (uint8_t *)flat, .is_deep = true});
    assert_int_equal(tool_run("flat.png -o flat.png --size 2x2"), 0);
    PICTURE small = load_deep("flat.png");
    assert_memory_equal(small.pixels, flat, 4 * sizeof dim);
}

/* A JPEG whose index lists a second image, of a type that the Multi-Picture Format defines. */
static blob with_second_picture(const image *source, uint8_t type, const char *comment) {
    enum { SECOND_TYPE_OFFSET = 43 };
    uint8_t index[58] = "MM\0*\0\0\0\10\0\1\xb0\2\0\7\0\0\0\40\0\0\0\32\0\0\0\0\40\3";
    index[SECOND_TYPE_OFFSET] = type;
    blob file = encoded(source, IMAGE_JPEG), second = encoded(source, IMAGE_JPEG);
    insert_jpeg_segment(&file, JPEG_APP0 + 2, "MPF", 4, index, sizeof index);
    insert_jpeg_segment(&second, JPEG_COM, "", 0, comment, strlen(comment));
    insert_bytes(&file, file.size, second.bytes, second.size);
    free(second.bytes);
    return file;
}

TEST(an_input_is_never_replaced_by_less) {
    PICTURE source = picture_noise(16, 16, 1);
    blob moving = encoded(&source, IMAGE_JPEG);
    insert_bytes(&moving, moving.size, "\0\0\0\14ftypmp42", 12);
    blob animated = encoded(&source, IMAGE_PNG);
    insert_png_chunk(&animated, "fcTL", (uint8_t[26]){0}, 26);
    insert_png_chunk(&animated, "acTL", "\0\0\0\2\0\0\0", 8);
    const struct {
        const char *name, *loss;
        blob file;
    } cases[] = {
        {"a.png", "one of its 2 frames", animated},
        {"a.tif", "one of its 2 frames", saved_by_vips(&source, ".tif[page_height=8]")},
        {"a.webp", "one of its 2 frames", saved_by_vips(&source, ".webp[page_height=8]")},
        {"a.jpg", "8 of its 16 bits", make_tiff((double[]){300}, 1, "ushort", "grey16", NULL)},
        {"a.jpg", "its alpha channel", encoded(&source, IMAGE_PNG)},
        {"a.jpg", "one of its 2 frames", with_second_picture(&source, 2, "")},
        {"a.jpg", "its HDR gain map", with_second_picture(&source, 0, "HDRGainMap")},
        {"a.jpg", "its video", moving},
        {"b.webp", "it is lossless", saved_by_vips(&source, ".webp[lossless]")},
        {"c.webp", "it is lossless", saved_by_vips(&source, ".webp[lossless,strip]")},
        {"b.tif", "its extra channels",
         make_tiff((double[]){1, 2, 3, 4, 5}, 5, "uchar", "srgb", NULL)}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char command[64];
        write_file(cases[i].name, cases[i].file.bytes, cases[i].file.size);
        (void)snprintf(command, sizeof command, "%s -o . --size 4x4", cases[i].name);
        assert_int_equal(tool_run(command), 1);
        assert_complaints(1, cases[i].loss);
        assert_file_holds(cases[i].name, cases[i].file.bytes, cases[i].file.size);
        free(cases[i].file.bytes);
    }
    assert_int_equal(tool_run("a.png a.tif a.webp -o out"), 0);
    assert_complaints(3, "a.tif: using only the first of 2 frames");
    assert_int_equal(count_files("out"), 3);
    save("preview.jpg", with_second_picture(&source, 1, ""));
    assert_int_equal(tool_run("preview.jpg -o preview.jpg"), 0);
    assert_int_equal(tool_run("b.webp -o lossy.webp"), 0);
    assert_int_equal(tool_run("lossy.webp -o lossy.webp"), 0);
}

TEST(only_a_jpeg_goes_over_the_background) {
    static const struct {
        const char *command;
        uint8_t want[4];
    } cases[] = {{"a.png a.jpg -o out", {244, 224, 254, 255}},
                 {"a.png a.jpg -o out --background black", {40, 20, 50, 255}},
                 {"a.png a.jpg -o out --background #0064Ff", {40, 100, 254, 255}}};
    PICTURE source = picture_flat(8, 8, RGBA(200, 100, 250, 51));
    save_png("a.png", &source);
    save_png("a.jpg", &source);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(tool_run(cases[i].command), 0);
        PICTURE flat = load_image("out/a.jpg");
        PICTURE clear = load_image("out/a.png");
        assert_pixel_near(flat.pixels, cases[i].want, 2);
        assert_pictures_near(&clear, &source, 0);
    }
}

TEST(a_size_can_follow_the_shape_of_the_input) {
    static const struct {
        const char *command;
        uint32_t width, height;
    } cases[] = {{"a.png -o b.png --size 20x", 20, 15},
                 {"a.png -o b.png --size x10", 13, 10},
                 {"a.png -o b.png --size 50%", 20, 15},
                 {"a.png -o b.png --size 0.1%", 1, 1},
                 {"a.png -o b.png --size 15x --rotate 90", 15, 20},
                 {"--chart -o b.png --size 64x", 64, 32}};
    PICTURE source = picture_noise(40, 30, 1);
    save_png("a.png", &source);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(tool_run(cases[i].command), 0);
        PICTURE got = load_image("b.png");
        assert_int_equal(got.width, cases[i].width);
        assert_int_equal(got.height, cases[i].height);
    }
}

/* Red and green rise along the sides, so a pixel shows where it came from. */
static image ramps(uint32_t width, uint32_t height) {
    image made = picture_noise(width, height, 1);
    for (uint32_t y = 0; y < height; y++)
        for (uint32_t x = 0; x < width; x++)
            memcpy(pixel_at(&made, x, y),
                   RGBA((x + 0.5) * 256 / width, (y + 0.5) * 256 / height, 90, 255), 4);
    return made;
}

static void assert_is_ramps(const char *path, uint32_t width, uint32_t height, int tolerance) {
    PICTURE got = load_image(path);
    PICTURE want = ramps(width, height);
    assert_pictures_near(&got, &want, tolerance);
}

TEST(a_jpeg_that_shrinks_on_load_stays_in_place) {
    PICTURE source = ramps(1024, 776);
    save("a.jpg", encoded(&source, IMAGE_JPEG));
    PICTURE upright = ramps(513, 390);
    PICTURE stored = picture_turned(&upright);
    save("b.jpg", make_jpeg(&stored, (jpeg_recipe){JCS_EXT_RGBX, JCS_YCbCr, .orientation = 8}));
    assert_int_equal(tool_run("a.jpg -o a.png --size 25%"), 0);
    assert_is_ramps("a.png", 256, 194, 3);
    assert_int_equal(tool_run("a.jpg -o a.png --size 32x"), 0);
    assert_is_ramps("a.png", 32, 24, 3);
    assert_int_equal(tool_run("b.jpg -o b.png --size x40"), 0);
    assert_is_ramps("b.png", 53, 40, 3);
}

TEST(an_image_wider_than_a_texture_is_resized) {
    PICTURE wide = ramps(40000, 64);
    wide.pixels[3] = 0;
    save_png("a.png", &wide);
    assert_int_equal(tool_run("a.png -o b.png --size 100x8"), 0);
    assert_is_ramps("b.png", 100, 8, 4);
    PICTURE tall = ramps(3, 200000);
    save_png("a.png", &tall);
    assert_int_equal(tool_run("a.png -o b.png --size 3x100"), 0);
    assert_is_ramps("b.png", 3, 100, 1);
}

TEST(gpano_places_a_part_and_survives_only_a_resize) {
    PICTURE whole = ramps(256, 128);
    PICTURE part = picture_noise(128, 64, 1);
    for (uint32_t y = 0; y < part.height; y++)
        memcpy(pixel_at(&part, 0, y), pixel_at(&whole, 96, 16 + y), image_bytes(part.width, 1));
    part.sphere = (image_sphere){0.375, 0.125, 0.5, 0.5, {90}};
    save_png("whole.png", &whole);
    save_png("part.png", &part);
    assert_int_equal(tool_run("whole.png part.png -o views --view 40,20,50 --size 40x30"), 0);
    PICTURE want = load_image("views/whole.png");
    PICTURE got = load_image("views/part.png");
    assert_pictures_near(&got, &want, 1);
    assert_true(got.sphere.width == 0);

    assert_int_equal(tool_run("part.png -o small.jpg --size 50%"), 0);
    PICTURE small = load_image("small.jpg");
    assert_memory_equal(&small.sphere, &part.sphere, sizeof part.sphere);
    assert_int_equal(tool_run("part.png -o turned.jpg --rotate 180"), 0);
    PICTURE turned = load_image("turned.jpg");
    assert_true(turned.sphere.width == 0);
}

TEST_MAIN(TOOL_CASE(sixteen_bits_stay_where_the_output_holds_them),
          TOOL_CASE(an_input_is_never_replaced_by_less),
          TOOL_CASE(only_a_jpeg_goes_over_the_background),
          TOOL_CASE(a_size_can_follow_the_shape_of_the_input),
          TOOL_CASE(a_jpeg_that_shrinks_on_load_stays_in_place),
          TOOL_CASE(an_image_wider_than_a_texture_is_resized),
          TOOL_CASE(gpano_places_a_part_and_survives_only_a_resize))
