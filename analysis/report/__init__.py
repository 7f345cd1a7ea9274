"""Renders findings as an offline page, with its figures and tables as files. It computes nothing."""

from functools import partial
from pathlib import Path

from powerstudy.analysis.findings import Findings
from powerstudy.analysis.jobs import run_jobs
from powerstudy.analysis.report.exports import figure_files, figure_paths, table_files
from powerstudy.analysis.report.page import render_page
from powerstudy.analysis.report.parts import Figure, Section, Table
from powerstudy.analysis.report.sections import build_sections
from powerstudy.analysis.report_folder import PAGE, check_report_folder, replace_report
from powerstudy.errors import require_room_to_draw


def write_report(findings: Findings, folder: Path, *, all_figures: bool = False) -> Path:
    check_report_folder(folder)
    require_room_to_draw()
    sections = build_sections(findings)
    parts = [part for section in sections for part in section.walk()]
    figures = [part for part in parts if isinstance(part, Figure) and (all_figures or not part.minor)]
    files = table_files(findings, [part for part in parts if isinstance(part, Table)])
    linked = {*files, *(path for figure in figures for path in figure_paths(figure))}
    jobs = [
        partial(_page_file, findings, sections, linked),
        *(partial(figure_files, each) for each in figures),
    ]
    for written in run_jobs(dict(enumerate(jobs)), findings.problem.is_large).values():
        files |= written
    replace_report(folder, files)
    return folder / PAGE


def _page_file(findings: Findings, sections: list[Section], linked: set[str]) -> dict[str, bytes]:
    return {PAGE: render_page(findings, sections, linked).encode()}
