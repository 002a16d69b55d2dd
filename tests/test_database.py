import socket
import sqlite3
import sys
from contextlib import closing

import pytest

from rulegen.database import connect
from rulegen.errors import RulegenError
from tests.servers import PASSWORD


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "mysql"])
def url(request, tmp_path):
    if request.param in ("postgres", "mysql"):
        return request.getfixturevalue(f"{request.param}_url")
    module = sqlite3 if request.param == "sqlite" else pytest.importorskip("duckdb")
    with closing(module.connect(str(tmp_path / "a #1.db"))) as database:
        database.execute("CREATE TABLE t (x INTEGER)")
    return f"{request.param}:///{tmp_path / 'a #1.db'}"


def test_rows_come_in_batches(url):
    sql = "SELECT '5%' AS a UNION ALL SELECT 'b' UNION ALL SELECT 'c'"
    with connect(url) as database:
        assert database.columns(f"{sql} LIMIT 0") == ["a"]
        assert list(database.batches(sql, 2)) == [[("5%",), ("b",)], [("c",)]]


def test_nothing_can_be_written(url):
    with connect(url) as database, pytest.raises(RulegenError, match=r"(?i)read.?only"):
        list(database.batches("CREATE TABLE forbidden (x INTEGER)"))


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2#x", "hun%40ter2", "hun:ter2?a=b", "hun ter2%"])
@pytest.mark.parametrize("server", ["postgres_url", "mysql_url"])
def test_a_wrong_password_reaches_the_server_and_no_message(request, server, password):
    wrong = request.getfixturevalue(server).replace(PASSWORD, password)
    with pytest.raises(RulegenError, match=r"authentication failed|Access denied") as caught, connect(wrong):
        pass
    assert "ter2" not in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(("scheme", "module"), [("postgresql+psycopg", "psycopg"), ("mariadb", "pymysql")])
def test_a_server_that_is_not_there(scheme, module):
    pytest.importorskip(module)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"{scheme}://me@127.0.0.1:{unlistening.getsockname()[1]}/db?password=hunter2"
        with pytest.raises(RulegenError, match="Cannot connect") as caught, connect(url):
            pass
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("bad", ["oracle://me:hunter2@localhost/db", "me:hunter2@localhost", "postgresql://me:hunter2"])
def test_a_bad_url_is_not_repeated(bad):
    with pytest.raises(RulegenError) as caught, connect(bad):
        pass
    assert "hunter2" not in str(caught.value)


def test_a_missing_driver_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(RulegenError, match=r"install 'rulegen\[postgres\]'"), connect("postgresql://localhost/db"):
        pass
