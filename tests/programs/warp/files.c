/* weir-warp on image files. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tool.h"

static void assert_image_is(const char *path, const image *want) {
    PICTURE got = load_image(path);
    assert_pictures_near(&got, want, 0);
}

TEST(a_batch_of_many_shapes_survives_its_bad_files) {
    enum { COUNT = 30, SHAPES = 11 };
    char command[1024] = "-o out --rotate 90 text.png missing.png cut.png wide.png", name[32];
    for (uint32_t i = 0; i < COUNT; i++) {
        PICTURE source = picture_noise(20 + i / 2 % SHAPES, 9, i + 1);
        (void)snprintf(name, sizeof name, " %u.png", i);
        save_png(name + 1, &source);
        memcpy(command + strlen(command), name, strlen(name) + 1);
    }
    PICTURE wide = picture_noise(300000, 1, 1);
    save_png("wide.png", &wide);
    save_png("cut.png", &(image){100, 100, wide.pixels});
    assert_int_equal(truncate("cut.png", 5000), 0);
    write_file("text.png", "hello", 5);
    mkdir("out", 0777);
    write_file("out/cut.png", "old", 3);

    assert_int_equal(tool_run(command), 1);
    assert_complaints(4, "text.png: not a JPEG, PNG");
    assert_complaints(4, "missing.png: No such file");
    assert_complaints(4, "cut.png: the file is truncated");
    assert_complaints(4, "wide.png: 300000x1 is above this device's limit");
    assert_file_holds("out/cut.png", "old", 3);
    assert_int_equal(count_files("out"), COUNT + 1);
    for (uint32_t i = 0; i < COUNT; i++) {
        PICTURE source = picture_noise(20 + i / 2 % SHAPES, 9, i + 1);
        PICTURE want = picture_turned(&source);
        (void)snprintf(name, sizeof name, "out/%u.png", i);
        assert_image_is(name, &want);
    }
}

/* They take different graphs, and only the one for alpha keeps hidden colour from bleeding. */
TEST(opaque_and_transparent_images_of_one_size_share_a_run) {
    PICTURE solid = picture_flat(2, 1, RGBA(0, 200, 0, 255));
    PICTURE masked = picture_flat(2, 1, RGBA(0, 200, 0, 0));
    memcpy(solid.pixels, RGBA(200, 0, 0, 255), 4);
    memcpy(masked.pixels, RGBA(200, 0, 0, 254), 4);
    static const char *const names[] = {"a.png", "b.png", "c.png", "d.png", "e.png"};
    for (size_t i = 0; i < 5; i++)
        save_png(names[i], i < 4 ? &solid : &masked);
    assert_int_equal(tool_run("a.png b.png c.png d.png e.png -o out --size 1x1"), 0);
    assert_image_is("out/d.png", &(image){1, 1, (uint8_t[]){100, 100, 0, 255}});
    assert_image_is("out/e.png", &(image){1, 1, (uint8_t[]){200, 0, 0, 127}});
}

TEST(content_gives_the_input_format_and_the_extension_the_output_format) {
    PICTURE source = picture_flat(64, 48, RGBA(10, 120, 240, 255));
    picture_add_profile(&source, "RGB ");
    save_png("a.JPG", &source);
    save_png("b", &source);
    assert_int_equal(tool_run("a.JPG b -o new --size 7x5"), 0);
    assert_complaints(0, getenv("WEIR_DEVICE") ? getenv("WEIR_DEVICE") : "using");

    PICTURE want = picture_flat(7, 5, source.pixels);
    PICTURE got = load_image("new/a.JPG");
    assert_pictures_near(&got, &want, 2);
    assert_int_equal(got.profile_size, source.profile_size);
    assert_memory_equal(got.profile, source.profile, source.profile_size);
    assert_int_equal(truncate("new/a.JPG", 2), 0);
    assert_file_holds("new/a.JPG", "\xff\xd8", 2);
    assert_image_is("new/b.png", &want);
}

TEST(an_input_is_replaced_through_a_link_and_keeps_its_mode) {
    PICTURE source = picture_noise(30, 20, 1);
    PICTURE want = picture_turned(&source);
    save_png("a.png", &source);
    chmod("a.png", 0640);
    mkdir("links", 0777);
    assert_int_equal(symlink("../a.png", "links/a.png"), 0);
    assert_int_equal(tool_run("a.png -o links --rotate -270"), 0);

    struct stat file;
    assert_image_is("a.png", &want);
    assert_true(lstat("a.png", &file) == 0 && (file.st_mode & 0777) == 0640);
    assert_true(lstat("links/a.png", &file) == 0 && S_ISLNK(file.st_mode));
    assert_int_equal(count_files("."), 2);
}

TEST(a_failed_write_keeps_the_old_file) {
    tool.max_file_bytes = 1000;
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "a.png" : "a.jpg";
        write_file(name, "old", 3);
        assert_int_equal(tool_run(i ? "--chart -o a.png" : "--chart -o a.jpg"), 1);
        assert_complaints(1, i ? "a.png: File too large" : "a.jpg: File too large");
        assert_file_holds(name, "old", 3);
        assert_int_equal(count_files("."), i + 1);
    }
}

TEST(stdout_and_a_fifo_are_written_in_place) {
    assert_int_equal(tool_run("--chart --size 48x32 -o chart.png"), 0);
    PICTURE want = load_image("chart.png");
    assert_true(want.width == 48 && want.height == 32);

    char bytes[16384];
    tool_start("--chart --size 48x32 -o /dev/stdout");
    size_t size = read_all(tool.out, bytes, sizeof bytes);
    assert_int_equal(tool_wait(), 0);
    assert_file_holds("chart.png", bytes, size);

    assert_int_equal(mkfifo("fifo", 0600), 0);
    int fifo = open("fifo", O_RDONLY | O_NONBLOCK);
    assert_int_equal(tool_run("--chart --size 48x32 -o fifo"), 0);
    assert_file_holds("chart.png", bytes, read_all(fifo, bytes, sizeof bytes));
    close(fifo);
}

TEST(a_mistake_gets_one_line_before_any_work) {
    static const struct {
        const char *command, *complaint;
        int status;
    } cases[] = {
        {"-o b.png", "no input", 2},
        {"a.png", "no output", 2},
        {"a.png -o", "-o: needs a value", 2},
        {"a.png -o b.png --sise 1x1", "--sise: unknown", 2},
        {"a.png -o b.png -z", "-z: unknown", 2},
        {"a.png -o b.png --size 0x5", "--size '0x5'", 2},
        {"a.png -o b.png --size 5x-5", "--size '5x-5'", 2},
        {"a.png -o b.png --size 5", "--size '5'", 2},
        {"a.png -o b.png --size 4294967297x1", "--size '4294967297x1'", 2},
        {"a.png -o b.png --size 65536x65536", "above the limit", 2},
        {"a.png -o b.png --size x", "--size 'x'", 2},
        {"a.png -o b.png --size 5x5x", "--size '5x5x'", 2},
        {"a.png -o b.png --size -5%", "--size '-5%'", 2},
        {"a.png -o b.png --size 1e9%", "above the limit", 1},
        {"a.png -o b.webp --size 16384x1", "WebP's sides can be up to 16383", 1},
        {"a.png -o b.jpg --background fff", "--background 'fff'", 2},
        {"a.png -o b.png --rotate nan", "--rotate 'nan'", 2},
        {"a.png -o b.png --rotate 1e999", "--rotate '1e999'", 2},
        {"a.png -o b.png --rotate 9\n0", "--rotate '9?0'", 2},
        {"a.png -o b.png --view 1,2", "--view '1,2'", 2},
        {"a.png -o b.png --view 0,0,180", "HFOV", 2},
        {"a.png -o b.png --chart", "--chart", 2},
        {"a.png -o -", "--raw", 2},
        {"- - -o - --raw 1x1", "one input", 2},
        {"- -o - --raw 2x2 --pix-fmt nv21", "--pix-fmt 'nv21': expected rgba, nv12", 2},
        {"- -o - --raw 2x2 --to-pix-fmt gray", "--to-pix-fmt 'gray'", 2},
        {"- -o - --raw 2x2 --pix-fmt nv12 --colorspace fcc", "--colorspace 'fcc'", 2},
        {"- -o - --raw 2x2 --pix-fmt nv12 --color-range wide", "--color-range 'wide'", 2},
        {"- -o - --raw 2x2 --color-range tv", "need nv12 or yuv420p", 2},
        {"- -o - --raw 32769x2 --pix-fmt nv12 --size 2x2", "32769x2: a YUV frame's sides", 2},
        {"- -o - --raw 32769x2 --to-pix-fmt nv12 --rotate 90", "2x32769: a YUV frame's sides", 2},
        {"a.png -o b.png --pix-fmt nv12", "need --raw", 2},
        {"a.png -o b.png --device abacus", "--device 'abacus'", 1},
        {"a.png -o b.gif", "b.gif: the output must end in", 1},
        {"a.png c.png x/a.png -o out", "would both be written to out/a.png", 1},
        {"a.png c.png -o a.png", "a.png: not a folder", 1},
    };
    PICTURE source = picture_noise(2, 2, 1);
    save_png("a.png", &source);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(tool_run(cases[i].command), cases[i].status);
        assert_complaints(1, cases[i].complaint);
        assert_int_equal(count_files("."), 1);
    }
}

TEST(help_and_version_go_to_stdout) {
    char text[4096];
    assert_int_equal(tool_run("--help"), 0);
    text[read_all(tool.out, text, sizeof text - 1)] = '\0';
    assert_non_null(strstr(text, "--view YAW,PITCH,HFOV"));
    assert_int_equal(tool_run("--version"), 0);
    text[read_all(tool.out, text, sizeof text - 1)] = '\0';
    assert_non_null(strstr(text, weir_version()));
}

TEST(a_terminal_gets_progress) {
    PICTURE source = picture_noise(2, 2, 1);
    save_png("a.png", &source);
    save_png("b.png", &source);
    int screen = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (screen < 0)
        skip();
    assert_int_equal(unlockpt(screen), 0);
    tool.terminal = open(ptsname(screen), O_WRONLY | O_NOCTTY | O_CLOEXEC);
    assert_int_equal(tool_run("a.png b.png -o out"), 0);
    close(tool.terminal);
    char text[4096];
    text[read_all(screen, text, sizeof text - 1)] = '\0';
    close(screen);
    assert_non_null(strstr(text, "\r1 of 2 images"));
}

TEST_MAIN(TOOL_CASE(a_batch_of_many_shapes_survives_its_bad_files),
          TOOL_CASE(opaque_and_transparent_images_of_one_size_share_a_run),
          TOOL_CASE(content_gives_the_input_format_and_the_extension_the_output_format),
          TOOL_CASE(an_input_is_replaced_through_a_link_and_keeps_its_mode),
          TOOL_CASE(a_failed_write_keeps_the_old_file),
          TOOL_CASE(stdout_and_a_fifo_are_written_in_place),
          TOOL_CASE(a_mistake_gets_one_line_before_any_work),
          TOOL_CASE(help_and_version_go_to_stdout), TOOL_CASE(a_terminal_gets_progress))
