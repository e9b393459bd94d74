"""Open the built book in Chromium. `make browser` runs this; `make test` does not."""

import functools
import os
import re
import shutil
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
SITE, MATHJAX = ROOT / "_build/html", ROOT / ".venv/mathjax/node_modules/mathjax"
PAGES = sorted(
    path.relative_to(SITE).as_posix() for path in SITE.glob("book/**/*.html")
)

FAULTS = """async () => {
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  const all = selector => [...document.querySelectorAll(selector)];
  all(".toggle-hidden").forEach(e => e.classList.remove("toggle-hidden"));
  const tex = e => [...MathJax.startup.document.math].find(m => m.typesetRoot.contains(e)).math;
  const excess = e => {
    const box = e.closest("div.math, p, li, dd, dt, td, th, h1, h2, h3, h4, article");
    return Math.round(e.getBoundingClientRect().width - box.getBoundingClientRect().width);
  };
  const prose = document.querySelector("article").cloneNode(true);
  prose.querySelectorAll("pre, code, script, .math").forEach(e => e.remove());
  return [
    ...all("mjx-merror, mjx-mtext[style*=red]").map(e => "TeX error: " + e.closest("mjx-container").textContent),
    ...all(".math").filter(e => !e.querySelector("mjx-container")).map(e => "not typeset: " + e.textContent),
    ...all("article mjx-math").filter(e => excess(e) > 1).map(e => `too wide: by ${excess(e)} px, ${tex(e)}`),
    ...(prose.textContent.match(/\\$.*/g) ?? []).map(text => "raw TeX: " + text),
    ...all("img").filter(e => !e.naturalWidth).map(e => "broken image: " + e.src),
    ...all("article img").filter(e => !e.alt.includes(" ")).map(e => "no alt text: " + e.src),
  ];
}"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def page():
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=SITE)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}/"

    def offline(route):
        _, found, name = route.request.url.partition("/mathjax@3/")
        route.fulfill(path=MATHJAX / name) if found else route.abort()

    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "Install Chromium, and put it on the PATH."
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(
            base_url=address
        )
        page.route(lambda url: not url.startswith(address), offline)
        yield page
    server.shutdown()


def broken_links(page):
    broken = []
    for link in set(page.evaluate("[...document.links].map(a => a.href)")):
        if (url := urlparse(link)).hostname == "127.0.0.1":
            file, anchor = SITE / unquote(url.path[1:]), unquote(url.fragment)
            if not file.is_file() or (
                anchor and f'id="{anchor}"' not in file.read_text(encoding="utf-8")
            ):
                broken.append(f"broken link: {link}")
    return broken


@pytest.mark.parametrize("name", PAGES)
def test_page_is_whole(page, name):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(name)
    assert page.evaluate(FAULTS) + broken_links(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.parametrize("name", [name for name in PAGES if "/api/" in name])
def test_api_page_is_short_and_its_defaults_can_be_copied(page, name):
    page.set_viewport_size({"width": 1200, "height": 700})
    page.goto(name)
    assert page.evaluate("document.documentElement.scrollHeight") < 20_000
    assert not re.search("[“”‘]", page.inner_text("article"))


def test_a_solution_opens_wherever_its_bar_is_clicked(page):
    page.goto("book/rdml/nuclear.html")
    solution = page.locator(".solution").first
    link = solution.locator(".admonition-title a").first
    assert "toggle-hidden" in solution.get_attribute("class")
    link.click(force=True)
    assert "toggle-hidden" not in solution.get_attribute("class")
    assert "#" not in page.url


def test_a_swiped_table_keeps_its_row_names(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto("book/benchmarks.html")
    first, second = page.locator("table:has-text('trials') td").all()[:2]
    before = first.bounding_box()["x"], second.bounding_box()["x"]
    second.evaluate("e => e.closest('table').parentElement.scrollLeft = 50")
    assert first.bounding_box()["x"] == pytest.approx(before[0], abs=2)
    assert second.bounding_box()["x"] == pytest.approx(before[1] - 50, abs=2)


def test_faults_would_be_found(page):
    page.goto("book/rdml/metrics.html")
    page.evaluate(r"""async () => {
      await MathJax.startup.promise;
      const box = document.querySelector("article").appendChild(document.createElement("div"));
      box.insertAdjacentHTML("beforeend", String.raw`
        <span class="math">\(\nonsense\)</span> <span class="math">\(x^1^2\)</span>
        <span class="math">x</span> $y$ <img src="gone.png"> <a href="#gone">z</a>
        <p><span class="math">\(${"x+".repeat(30)}x\)</span></p>`);
      await MathJax.typesetPromise([box]);
    }""")
    kinds = [
        fault.split(":")[0] for fault in page.evaluate(FAULTS) + broken_links(page)
    ]
    assert kinds == [
        *("TeX error", "TeX error", "not typeset", "too wide", "raw TeX"),
        *("broken image", "no alt text", "broken link"),
    ]


def test_every_step_of_every_slider_changes_its_picture(page):
    moved = 0
    for name in PAGES:
        if 'class="sliders"' not in (SITE / name).read_text(encoding="utf-8"):
            continue
        page.goto(name)
        for box in page.locator(".sliders").all():
            picture = box.locator("img:visible")
            for slider in box.locator("input").all():
                for _ in range(int(slider.get_attribute("max"))):
                    before = picture.get_attribute("src")
                    slider.press("ArrowRight")
                    assert picture.get_attribute("src") != before, name
                moved += 1
    assert moved >= 8


def test_launch_buttons_lead_to_the_given_repository_or_nowhere(page):
    page.goto("book/rdml/metrics.html")
    links = page.evaluate("[...document.links].map(a => a.href)")
    outward = {link for link in links if urlparse(link).hostname != "127.0.0.1"}
    expected = set()
    if address := os.environ.get("BOOK_REPOSITORY"):
        binder = f"https://mybinder.org/v2/gh{urlparse(address).path}/main"
        expected = {address, f"{binder}?urlpath=lab/tree/book/rdml/metrics.ipynb"}
    assert outward == expected


def test_every_notebook_has_a_launch_button_whose_path_exists(tmp_path):
    config = (ROOT / "_config.yml").read_text(encoding="utf-8")
    config = config.replace(": force", ': "off"').replace("book/_", f"{ROOT}/book/_")
    (tmp_path / "stored.yml").write_text(config, encoding="utf-8")
    options = ["--config", tmp_path / "stored.yml", "--path-output", tmp_path, "-qq"]
    subprocess.run(
        ["jupyter-book", "build", ROOT, *options],
        env=os.environ | {"BOOK_REPOSITORY": "https://github.com/OWNER/NAME"},
        check=True,
    )
    for name in PAGES:
        text = (tmp_path / "_build/html" / name).read_text(encoding="utf-8")
        paths = re.findall(r'/gh/OWNER/NAME/main\?urlpath=lab/tree/([^"]*)', text)
        notebook = Path(name).with_suffix(".ipynb")
        assert paths == [notebook.as_posix()] * (ROOT / notebook).is_file(), name
