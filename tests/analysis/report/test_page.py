"""The page in headless Chromium, offline."""

import shutil
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from powerstudy import analyze
from tests.analysis.synthetic import outside_table

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")

AWKWARD_NAMES = [
    "</script><b id=bold>x</b>",
    '"); quoted\\',
    "gemm<float, 128>::run",
    "a.b[0]",
    "{{ 7 * 7 }}",
    "=SUM(A1)",
    "constructor",
    "__proto__",
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def opened(browser, path, width):
    """The page with its charts drawn. It must log nothing, and ask for no other file."""
    page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    expect(page.locator(".chart:not([data-drawn])")).to_have_count(0, timeout=120_000)
    yield page
    assert complaints == [] and requests == [path.as_uri()]
    page.close()


@pytest.fixture(scope="module")
def page(browser, report):
    with opened(browser, report, 1300) as page:
        yield page


def test_the_page_opens_with_its_findings(page, findings):
    assert page.locator("main section").first.locator("li").all_inner_texts() == findings.summary


def test_a_heading_sorts_by_number(page):
    table = page.locator("#table-scores")
    for descending in (False, True):
        table.get_by_role("button", name="Mean error").click()
        errors = [float(text.split()[0]) for text in table.locator("tbody td:nth-child(3)").all_inner_texts()]
        assert errors == sorted(errors, reverse=descending) and min(errors) < 9 < max(errors)


def test_hovering_names_the_case(page, findings):
    page.locator("#figure-predicted_counters_hybrid .mark-symbol path").last.hover(force=True)
    expect(page.locator("#vg-tooltip-element")).to_be_visible()
    assert page.locator("#vg-tooltip-element td.value").first.inner_text() in set(
        findings.predictions["case"]
    )


def test_the_overview_and_the_map_lead_to_a_metrics_section(page, findings):
    last = findings.metrics.query("features == 'counters'")["metric"].iloc[-1]
    page.locator("#table-metrics_counters").get_by_role("link", name=last, exact=True).click()
    expect(page.locator(":target h4")).to_have_text(last)
    expect(page.locator(":target .chart canvas")).to_be_in_viewport()
    page.locator("#figure-correlation_map .mark-rect path").first.click()
    expect(page.locator(":target h4")).to_have_text(findings.correlations.columns[1])


def test_nothing_is_wider_than_the_screen(page):
    for width in (1300, 380):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_cut_table_says_so(page):
    page.set_viewport_size({"width": 380, "height": 900})
    expect(page.locator("#table-scores[data-more]")).to_have_count(1)
    expect(page.locator("#table-worst_cases[data-more]")).to_have_count(0)


def test_users_names_stay_text(browser, tmp_path):
    table = outside_table()
    table["kernel"] = table["kernel"].map(lambda name: AWKWARD_NAMES[int(name[1:])])
    extra = {
        name: table["noise"].sample(frac=1, random_state=n).to_numpy() for n, name in enumerate(AWKWARD_NAMES)
    }
    target = '<i>power</i> "x\\'
    findings = analyze(table.assign(**extra).rename(columns={"power": target}), target, folds=2)
    with opened(browser, findings.write_report(tmp_path, all_figures=True), 400) as page:
        assert page.locator("#bold, main i").count() == 0
        assert set(AWKWARD_NAMES) <= set(page.locator(".card h4").all_inner_texts())
        assert set(page.locator("#table-family_errors tbody td:first-child").all_inner_texts()) == set(
            AWKWARD_NAMES
        )
        assert page.locator("#figure-family_errors .role-axis-label text", has_text="a.b[0]").count() == 1
    assert len(list(tmp_path.glob("figures/metric_*.pdf"))) == 11
    assert "'=SUM(A1)" in set(pd.read_csv(tmp_path / "predictions.csv")["family"])
    assert "'=SUM(A1)" in pd.read_csv(tmp_path / "tables/correlations.csv").columns
