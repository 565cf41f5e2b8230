"""The page, in headless Chromium. $SCREENSHOTS names a folder for pictures of it."""

import base64
import contextlib
import itertools
import json
import shutil
import unittest
from urllib.parse import parse_qsl, unquote, urlsplit

from browser import open_browser
from kit import Case, Server, eventually, skip
from pictures import Angles, check_view, panorama, png

LEFT, UP, RIGHT, DOWN = "\ue012", "\ue013", "\ue014", "\ue015"
IMAGES = {"a.png": panorama(1), "b.png": panorama(2)}
PRESS = "dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowRight'}))"
OFFLINE = "The server does not answer"


def parse_view(path):
    url = urlsplit(path)
    *angles, size = dict(parse_qsl(url.query)).values()
    return unquote(url.path.split("/")[1]), Angles(*map(float, angles), *map(int, size.split("x")))


def wait_for_view():
    """Returns the name and the angles of what the page shows, once it has caught up."""
    script = "!isDrawing && !isMoving && $('view').dataset.path === pathOfView(1) && pathOfView(1)"
    return parse_view(eventually(lambda: browser.read(script)))


def wait_for_text(selector, words):
    eventually(lambda: words in browser.text(selector))


def read_names():
    return browser.read("[...$('images').options].map(option => option.textContent)")


def pick(name):
    browser.click(f"option[value={name}]")


def answer(verb):
    question = eventually(browser.question)
    browser.call(f"/alert/{verb}")
    return question


def drop(files):
    encoded = json.dumps({name: base64.b64encode(data).decode() for name, data in files.items()})
    browser.read(f"""(() => {{
        const dataTransfer = new DataTransfer();
        const bytesOf = text => Uint8Array.from(atob(text), each => each.charCodeAt());
        for (const [name, text] of Object.entries({encoded}))
            dataTransfer.items.add(new File([bytesOf(text)], name));
        $("stage").dispatchEvent(new DragEvent("drop", {{ dataTransfer, bubbles: true }}));
    }})()""")


def wait_for_results():
    """Each upload's file name and result."""
    eventually(lambda: browser.read("!document.querySelector('progress:not([hidden])')"))
    cells = browser.read("[...$('uploads').querySelectorAll('b, .result')].map(x => x.innerText)")
    return dict(zip(cells[::2], cells[1::2], strict=True))


def record_frames():
    """From now on, `frames_` lists the views that the page asks for."""
    browser.read("""(window.frames_ = [], window.fetch = (real => (path, options) => {
        if (path.includes("/view?")) frames_.push(path);
        return real(path, options);
    })(fetch), null)""")


class PageCase(Case):
    """Each test has a server of its own, and starts on its image "a"."""

    def setUp(self):
        self.stack = contextlib.ExitStack()
        self.addCleanup(self.stack.close)
        self.start()
        self.addCleanup(browser.call, "/url", url="about:blank")
        self.visit(self.server.url)

    def start(self, *options, images=IMAGES):
        limits = ["--workers", 2, "--max-body", "1M", "--max-pixels", "16M", "--grace", 0]
        self.server = self.stack.enter_context(Server(*limits, *options, images=images))

    def stop(self):
        """Returns the options that start another server in its place."""
        self.stack.close()
        return "--port", self.server.address[1]

    def visit(self, url):
        browser.call("/url", url="about:blank")
        browser.call("/url", url=url)
        return wait_for_view()

    def limit_link(self, down=-1, up=-1):
        """In bytes a second."""
        link = {"latency": 0, "download_throughput": down, "upload_throughput": up}
        browser.call("/chromium/network_conditions", network_conditions=link)
        self.addCleanup(browser.call, "/chromium/network_conditions", "DELETE")

    def check_screen(self, shade):
        """Compares the pixels that the browser has decoded with where the page should look."""
        angles = wait_for_view()[1]
        url = browser.read("""(() => {
            const canvas = document.createElement("canvas"), view = $("view");
            [canvas.width, canvas.height] = [view.naturalWidth, view.naturalHeight];
            canvas.getContext("2d").drawImage(view, 0, 0);
            return canvas.toDataURL("image/jpeg", 1);
        })()""")
        check_view(base64.b64decode(url.split(",")[1]), shade, angles)
        return angles


class Looking(PageCase):
    def test_a_server_without_images_shows_its_demo(self):
        self.start(images={})
        name, angles = self.visit(self.server.url)
        self.assertEqual((name, *angles[:3]), ("demo", 0, 0, 90))
        self.assertTrue(browser.call(browser.find("#view") + "/displayed", "GET"))
        browser.photograph("desktop")

    def test_mouse_touch_wheel_and_keys_move_the_view(self):
        browser.drag("mouse", [(500, 200), (300, 300)])
        first = self.check_screen(1)
        self.assertTrue(20 < first.yaw < 30 and 10 < first.pitch < 15, first)
        browser.drag("touch", [(300, 300), (500, 200)])
        self.assertEqual(self.check_screen(1)[:2], (0, 0))
        browser.press(LEFT + UP)
        self.assertEqual(self.check_screen(1)[:3], (-5, 5, 90))
        scroll = {"type": "scroll", "x": 400, "y": 300, "deltaX": 0, "deltaY": -400}
        browser.call("/actions", actions=[{"type": "wheel", "id": "wheel", "actions": [scroll]}])
        eventually(lambda: wait_for_view()[1].fov < 70)
        browser.drag("touch", [(400, 300), (350, 300)], [(500, 300), (550, 300)])
        eventually(lambda: wait_for_view()[1].fov < 40)
        self.check_screen(1)

    def test_a_burst_of_input_asks_only_for_its_first_and_last_view(self):
        record_frames()
        browser.read(f"Array.from({{length: 20}}, () => {PRESS})")
        self.assertEqual(self.check_screen(1).yaw, 100)
        self.assertEqual({parse_view(path)[1].yaw for path in browser.read("frames_")}, {5, 100})

    def test_the_address_keeps_the_image_and_the_view_and_back_works(self):
        browser.drag("mouse", [(500, 200), (300, 300)])
        first = wait_for_view()
        pick("b")
        browser.drag("mouse", [(500, 200), (400, 200)])
        second = wait_for_view()
        address = browser.call("/url", "GET")
        for step, view, shade in [
            ("back", first, 1),
            ("forward", second, 2),
            ("refresh", second, 2),
        ]:
            browser.call("/" + step)
            eventually(lambda view=view: wait_for_view() == view)
            self.check_screen(shade)
            self.assertEqual(browser.read("$('images').value"), view[0])
        self.assertEqual(self.visit(address), second)

    def test_a_wrong_address_gets_the_nearest_view_and_a_word(self):
        name, angles = self.visit(self.server.url + "#image=<i>x&yaw=far&pitch=999&fov=-1")
        self.assertEqual((name, *angles[:3]), ("a", 0, 90, 10))
        self.assertEqual(browser.text("#notice"), "“<i>x” is no longer on the server.")

    def test_arrow_keys_turn_the_view_after_an_image_is_picked(self):
        pick("b")
        browser.press(UP)
        browser.read("$('images').focus()")
        browser.press(LEFT + UP)
        self.assertEqual(self.check_screen(2)[:2], (-5, 10))

    def test_an_upright_phone_has_a_narrow_field_and_controls_that_do_not_overlap(self):
        phone = {"width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": True}
        browser.devtools("Emulation.setDeviceMetricsOverride", **phone)
        browser.devtools("Emulation.setTouchEmulationEnabled", enabled=True)
        self.addCleanup(browser.devtools, "Emulation.clearDeviceMetricsOverride")
        self.addCleanup(browser.devtools, "Emulation.setTouchEmulationEnabled", enabled=False)
        self.start(images={})
        angles = self.visit(self.server.url)[1]
        self.assertEqual(angles[2:], (51.88, 720, 1480))  # And so 90 degrees from top to bottom.
        browser.photograph("phone")
        drop({"long" * 30 + ".png": panorama(3, 90, 90), **{f"{i}.png": b"x" for i in range(8)}})
        wait_for_results()
        self.server.put("long" * 30, panorama(4))
        wait_for_text("#notice", "replaced")
        self.check_screen(4)
        browser.photograph("phone-busy")
        parts = "#images, #upload, #delete, #uploads, #notice, footer"
        boxes = browser.read(
            f"[...document.querySelectorAll('{parts}')].map(x => x.getBoundingClientRect())"
        )
        for box in boxes:
            self.assertTrue(0 <= box["left"] < box["right"] <= 360 and box["bottom"] <= 740, box)
        for box in boxes[:3]:
            self.assertGreaterEqual(min(box["width"], box["height"]), 44)
        for a, b in itertools.combinations(boxes, 2):
            self.assertTrue(a["right"] <= b["left"] or a["bottom"] <= b["top"], (a, b))

    def test_frames_are_small_while_the_view_moves_on_a_slow_link(self):
        self.server.put("a", panorama(1, 1024, 512, grain=25))
        full = self.visit(self.server.url)[1].width
        self.limit_link(down=60_000)
        timer = browser.read(f"setInterval(() => {PRESS}, 30)")
        eventually(lambda: parse_view(browser.read("$('view').dataset.path"))[1].width <= full / 2)
        browser.read(f"clearInterval({timer})")
        self.assertEqual(wait_for_view()[1].width, full)


class Uploading(PageCase):
    def test_an_image_is_uploaded_and_deleted_and_its_name_stays_text(self):
        name = "z <img src=x>  & 100% #1?"
        file = self.server.folder / f"{name}.png"
        file.write_bytes(panorama(6))
        browser.call(browser.find("#file") + "/value", text=str(file))
        eventually(lambda: wait_for_view()[0] == name)
        self.assertEqual(browser.read("document.images.length"), 1)
        browser.call("/refresh")
        self.check_screen(6)
        self.assertEqual(read_names(), ["a", "b", name])
        browser.click("#delete")
        answer("accept")
        eventually(lambda: wait_for_view()[0] == "a")
        self.assertEqual((self.server.names(), browser.text("#notice")), (["a", "b"], ""))

    def test_a_name_that_was_just_stored_elsewhere_is_replaced_only_after_asking(self):
        self.server.put("new", panorama(3))
        drop({"new.png": panorama(4)})
        self.assertEqual(eventually(browser.question), "Replace “new”?")
        version = self.server.put("new", panorama(5)).version  # While the question is open.
        answer("accept")
        answer("dismiss")
        self.assertIn("stays as it was", wait_for_results()["new.png"])
        self.assertEqual(self.server.view("new", Angles()).version, version)
        drop({"new.png": panorama(4)})
        answer("accept")
        self.assertEqual(wait_for_results(), {"new.png": "Uploaded."})
        self.check_screen(4)

    def test_an_image_that_is_replaced_during_the_question_is_not_deleted(self):
        browser.click("#delete")
        self.server.put("a", panorama(5))
        answer("accept")
        wait_for_text("#notice", "“a” was not deleted")
        self.check_screen(5)

    def test_each_dropped_file_gets_its_own_result_in_plain_words(self):
        drop({"one.png": panorama(3), "notes.png": b"not an image", "heavy.png": bytes(3 << 19)})
        drop({"vast.png": png(8000, 4000, [b""]), "square.png": panorama(4, 90, 90)})
        drop({"two.png": panorama(5)})
        results = wait_for_results()
        browser.photograph("uploads")
        self.assertEqual(results["two.png"], "Uploaded.")
        self.assertIn("Not uploaded: cannot decode", results["notes.png"])
        self.assertIn("is 1.5 MiB, and the server takes up to 1 MiB", results["heavy.png"])
        self.assertIn("limit of 16.8 megapixels", results["vast.png"])
        self.assertIn(
            "Uploaded. It is 90 \u00d7 90, so it will look distorted", results["square.png"]
        )
        self.assertEqual(self.server.names(), ["a", "b", "one", "square", "two"])
        self.check_screen(5)

    def test_a_reply_that_tells_of_a_reduction_is_passed_on(self):
        header = "name => name === 'Image-Reduced-From' ? '512x256' : null"
        browser.read(f"void (XMLHttpRequest.prototype.getResponseHeader = {header})")
        drop({"wide.png": panorama(3)})
        self.assertIn("from 512 \u00d7 256 to 256 \u00d7 128", wait_for_results()["wide.png"])

    def test_an_upload_shows_its_progress_and_can_be_cancelled(self):
        self.limit_link(up=15_000)
        drop({"slow.png": panorama(3).ljust(1 << 20), "next.png": panorama(4)})
        eventually(lambda: 0 < browser.read("document.querySelector('progress').value") < 1)
        self.assertIn("of 1 MiB", browser.text("li:first-child"))
        self.assertIn("Waiting", browser.text("li:last-child"))
        browser.click("li:first-child button")
        self.assertEqual(wait_for_results(), {"next.png": "Uploaded."})
        self.assertEqual(self.server.names(), ["a", "b", "next"])


class Recovering(PageCase):
    def test_changes_from_elsewhere_are_told_and_shown(self):
        self.server.put("a", panorama(4))
        self.server.put("c", panorama(5))
        wait_for_text("#notice", "“a” has been replaced")
        self.check_screen(4)
        self.server.ask("DELETE", "/images/a")
        wait_for_text("#notice", "“a” is no longer on the server")
        self.check_screen(2)
        self.assertEqual(read_names(), ["b", "c"])

    def test_the_last_deletion_leaves_an_invitation(self):
        self.server.ask("DELETE", "/images/b")
        browser.click("#delete")
        answer("accept")
        wait_for_text("#empty", "There are no images")
        self.assertFalse(browser.call(browser.find("#view") + "/displayed", "GET"))

    def test_a_restart_is_told_and_the_view_comes_back(self):
        same_port = self.stop()
        browser.press(RIGHT)
        wait_for_text("#offline", OFFLINE)
        self.start(*same_port, images={"a.png": panorama(7)})
        wait_for_text("#notice", "The server has restarted")
        self.assertEqual(self.check_screen(7).yaw, 5)
        self.assertEqual((read_names(), browser.text("#offline")), (["a"], ""))

    def test_a_server_that_hangs_is_told_and_waited_for(self):
        with self.server.pausing():
            browser.press(DOWN)
            wait_for_text("#offline", OFFLINE)
        eventually(lambda: not browser.text("#offline"))
        self.assertEqual(self.check_screen(1).pitch, -5)

    def test_a_page_that_loads_without_its_list_keeps_its_address_and_tries_again(self):
        browser.devtools("Network.enable")
        browser.devtools("Network.setBlockedURLs", urls=["*/images*"])
        try:
            browser.call("/url", url="about:blank")
            browser.call("/url", url=self.server.url + "#image=b&yaw=40")
            wait_for_text("#offline", OFFLINE)
        finally:
            browser.devtools("Network.setBlockedURLs", urls=[])
        self.assertEqual(self.check_screen(2).yaw, 40)
        eventually(lambda: not browser.text("#offline"))


if __name__ == "__main__":
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program or not shutil.which("chromedriver"):
        skip("chromium or chromedriver is missing")
    with open_browser(program) as browser:
        unittest.main()
