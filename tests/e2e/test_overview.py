"""The comparison on the dashboard's first tab, in a real browser."""

from browsing import chromium, free_port, server, visit
from helpers import command, train
from playwright.sync_api import expect

from hyperviz.runs.summary import summarize_run

HEADINGS = {
    "All metrics": "Calibration error",
    "Differences": "AUC p, Holm",
    "By site": "Mean of sites",
    "By sex, age, motion": "motion over",
}


def test_each_table_of_many_models_fits_the_screen(tmp_path):
    models = "edge-ridge,svm,combat,coral,confounds,random-forest,xgboost"
    summarize_run(train("demo", tmp_path, demo_scans=60, models=models, trees=5))
    port = free_port()
    line = command("hyperviz", "serve", tmp_path, "--no-browser", "--port", port)
    with server(line, port) as url, chromium() as browser, visit(browser, url) as page:
        expect(page.locator(".auc .ytick", has_text="random-forest")).to_be_visible()
        for button, heading in HEADINGS.items():
            page.get_by_role("button", name=button).click()
            expect(page.locator(".performance th", has_text=heading)).to_be_visible()
            assert page.locator("#main").evaluate("e => e.scrollHeight == e.clientHeight")
