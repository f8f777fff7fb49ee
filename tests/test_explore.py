import shutil

import numpy as np
import pandas as pd
import pytest

import scpadgrn as spg

FLAGS = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
MARKUP = "</script><b>"
EDGES = (
    "cy.edges().map(e => [e.source().data('name'), e.target().data('name'), e.style('target-arrow-shape')].join(' '))"
)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("No chromium on PATH.")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[f"--{flag}" for flag in FLAGS.split()])


@pytest.fixture
def load(browser, tmp_path):
    """Open a page offline. It may raise no error and request nothing but itself."""
    page, path, problems = browser.new_page(offline=True), tmp_path / "network.html", []
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_page(adata, inline=False, **options):
        media = spg.pl.explore(adata, path, **options)
        if inline:
            path.write_text('<meta charset="utf-8">' + media._repr_html_(), "utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not problems


@pytest.fixture
def adata(fitted):
    stack = np.zeros((2, 4, 4))
    stack[:, 1, 0] = [3, -0.5]
    stack[:, 2, 1] = [-2, 0]
    stack[:, 3, 2] = [0, 1]
    return fitted(stack, [MARKUP, "Sox2", "$data", "<!--"], labels=["<i>", "1", "2"])


def test_slider_and_filter(load, adata):
    page = load(adata, reference=pd.DataFrame({"source": ["Sox2"], "target": ["$data"]}))
    assert page.evaluate(EDGES) == [f"{MARKUP} Sox2 triangle", "Sox2 $data tee"]
    assert page.evaluate("cy.edges('[?confirmed]').map(e => e.source().data('name'))") == ["Sox2"]
    places = page.evaluate("cy.nodes().map(n => n.position())")
    page.fill("#time", "1")
    assert page.evaluate(EDGES) == ["$data <!-- triangle", f"{MARKUP} Sox2 tee"]
    assert page.evaluate("cy.nodes().map(n => n.position())") == places
    page.fill("#score", "50")
    assert page.evaluate(EDGES) == ["$data <!-- triangle"]
    assert (page.inner_text("#cutoff"), page.inner_text("#status")) == ("1", "Strongest 1 of 2 edges")


def test_search_and_history_keep_names_as_text(load, adata):
    page = load(adata)
    page.fill("#search", MARKUP.upper())
    assert page.evaluate(EDGES) == [f"{MARKUP} Sox2 triangle"]
    point, box = page.evaluate("cy.edges()[0].renderedMidpoint()"), page.locator("#network").bounding_box()
    page.mouse.click(box["x"] + point["x"], box["y"] + point["y"])
    assert page.inner_text("#edge") == f"{MARKUP} on Sox2"
    cells = page.locator("#rows td").all_inner_texts()
    assert cells == ["time <i> → 1", "3", "", "3", "yes", "time 1 → 2", "-0.5", "", "0.5", "yes"]
    assert page.locator("aside b, i").count() == 0
    page.fill("#search", "absent")
    assert "No gene matches" in page.inner_text("#status")
    page.fill("#search", "")
    assert len(page.evaluate(EDGES)) == 2


def test_inline_in_a_notebook(load, adata):
    frame = load(adata, inline=True).frame_locator("iframe")
    frame.locator("#edges button").first.click()
    assert frame.locator("#edge").inner_text() == f"{MARKUP} on Sox2"


def test_search_reaches_genes_beyond_the_overview(load, fitted):
    stack = np.random.default_rng(0).normal(size=(1, 90, 90))
    stack[0, 7] *= 1e-9
    stack[0, :, 7] *= 1e-9
    page = load(fitted(stack))
    assert page.inner_text("#status") == "Strongest 120 of 8,010 edges"
    page.fill("#search", "g7")
    assert page.inner_text("#status") == "Strongest 40 of 178 edges of g7"


def test_no_edges(load, fitted):
    assert load(fitted(np.zeros((1, 3, 3)))).inner_text("#status") == "0 edges"
