"""Database servers and Spark as fixtures. What is not installed is skipped, unless RULEGEN_REQUIRE_ALL=1."""

import os

import pytest

from rulegen.verify.runners.sql_runners import spark_session
from tests.servers import PASSWORD, mariadb_server, mysql_server, postgres_server, skipping_if_absent

__all__ = ["PASSWORD"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _required((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _required((yield))


def _required(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("RULEGEN_REQUIRE_ALL") == "1":
        report.outcome, report.longrepr = "failed", f"RULEGEN_REQUIRE_ALL=1 allows no skip. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def postgres_url():
    with skipping_if_absent(), postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def mysql_url():
    with skipping_if_absent(), mariadb_server() as url:
        yield url


@pytest.fixture(scope="session")
def mysql8_url():
    with skipping_if_absent(), mysql_server() as url:
        yield url


@pytest.fixture(scope="session")
def spark():
    with skipping_if_absent(), spark_session() as session:
        yield session
