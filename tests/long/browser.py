"""Debian's Chromium and Firefox, behind the few things that a user does with them."""

import os
from contextlib import suppress
from pathlib import Path

from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from tests.books import ROOT
from tests.conftest import needs
from tests.running import eventually

AXE = ROOT / ".venv/axe/node_modules/axe-core/axe.min.js"


def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = needs("chromium"), True
    flags = ["--headless", "--disable-background-networking", "--disable-component-update"]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    return webdriver.Chrome(options, webdriver.ChromeService(needs("chromedriver")))


def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = needs("firefox-esr"), True
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(needs("geckodriver")))


class Browser:
    """All but a double click is done by keyboard.

    A dialog, which only an injected script could open, raises."""

    def __init__(self, start, downloads):
        self.driver, self.downloads, self.errors = start(downloads), downloads, []
        self.run = self.driver.execute_script
        self.driver.script.add_javascript_error_handler(lambda error: self.errors.append(error))

    def resize(self, width):
        context = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context, {"width": width, "height": 800})

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def type(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector, text=""):
        """The first element that shows with this text in it, once there is one."""
        script = """
            const shows = (e) => e.checkVisibility() && e.textContent.includes(arguments[1]);
            const roots = [document, document.querySelector(".paper")?.shadowRoot];
            return roots.flatMap((r) => [...r?.querySelectorAll(arguments[0]) ?? []]).find(shows)
        """

        def found():
            with suppress(WebDriverException):  # The page is being replaced.
                return self.run(script, selector, text)

        try:
            return eventually(found, 20)
        except AssertionError:
            raise AssertionError(f"No {selector} says {text!r} in: {self.text('body')!r}") from None

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0]).innerText", selector)

    def field(self, label):
        return self.run("return arguments[0].control", self.find("label", label))

    def fill(self, label, *keys):
        self.run("arguments[0].focus(); arguments[0].select?.()", self.field(label))
        self.type(*(key.replace("\n", Keys.ENTER) for key in keys))

    def press(self, text, selector="a, button, summary", key=Keys.ENTER):
        self.run("arguments[0].focus()", self.find(selector, text))
        self.type(key)

    def download(self, text, name=None):
        """A link says what its file is called. For a button, give the `name`."""
        name = name or self.find("a", text).get_attribute("download")
        (file := Path(self.downloads, name)).unlink(missing_ok=True)
        self.press(text)
        eventually(lambda: file.exists() and file.stat().st_size)
        return file

    def settled(self):
        eventually(lambda: self.all("h1") and not self.all("[aria-busy]"))

    def accessibility_faults(self):
        self.settled()
        self.run(AXE.read_text() if AXE.exists() else needs("axe-core"))
        found = self.driver.execute_async_script("axe.run().then(r => arguments[0](r.violations))")
        return [(fault["id"], fault["nodes"][0]["html"][:200]) for fault in found]

    def cut_off_tables(self):
        """The headings of the tables that must be scrolled sideways, and are not meant to be."""
        return self.run("""
            const roots = [document, document.querySelector(".paper")?.shadowRoot];
            const boxes = (root) => [...root?.querySelectorAll(".scroll:not(:has(.grid))") ?? []];
            return roots.flatMap(boxes)
                .filter((box) => box.scrollWidth > box.clientWidth + 1)
                .map((box) => box.querySelector("tr").textContent)
        """)

    def shows_on_screen(self, element):
        script = """
            const { top } = arguments[0].getBoundingClientRect();
            return top > -1 && top < innerHeight
        """
        return eventually(lambda: self.run(script, element), 3)

    def paste(self, control, text):
        """Typing a tab would leave the box."""
        self.run("arguments[0].focus(); arguments[0].select()", control)
        self.run("document.execCommand('insertText', false, arguments[0])", text)

    def double_click(self, text):
        button = self.find("button", text)
        self.run("arguments[0].scrollIntoView({block: 'center'})", button)
        webdriver.ActionChains(self.driver, duration=0).double_click(button).perform()

    def too_wide(self):
        return self.run(
            "const page = document.documentElement; return page.scrollWidth > page.clientWidth"
        )
