"""A cluster's database of either kind, reached with plain SQL; and the databases that earlier releases made."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from postgres import needs_postgres

RELEASED = Path(__file__).parents[1] / "released"
RELEASES = sorted(path.parent for path in RELEASED.glob("*/berth.db"))
KINDS = ["sqlite", pytest.param("postgres", marks=needs_postgres)]


class Sqlite:
    GARBAGE = "x'ff'"

    def __init__(self, site):
        self.site, self.path = site, site.state / "berth.db"
        site.env["BERTH_STORE"] = ""

    def install(self, release):
        """Makes it the database of that release. Returns the file of its answers."""
        self.site.state.mkdir()
        shutil.copy(release / "berth.db", self.path)
        return release / "answers"

    def change(self, script):
        """Foreign keys are not enforced, as in the sqlite3 shell."""
        with closing(sqlite3.connect(self.path, timeout=60)) as database:
            database.executescript(script)

    def refuses(self, statement):
        """Whether it would break a foreign key. Nothing is changed."""
        with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as database:
            database.executescript(f"BEGIN; {statement}")
            return bool(database.execute("PRAGMA foreign_key_check").fetchall())

    def rows(self, query):
        """A line for each."""
        with closing(sqlite3.connect(f"file:{self.path}?mode=ro", uri=True, timeout=60)) as database:
            return ["|".join(map(self._show, row)) for row in database.execute(query)]

    @staticmethod
    def _show(value):
        return "\\x" + value.hex() if isinstance(value, bytes) else "" if value is None else str(value)

    def format(self):
        return int(*self.rows("PRAGMA user_version"))

    def schema(self):
        return self.rows("SELECT sql FROM sqlite_master ORDER BY name")

    def set_aside(self):
        return self.rows("SELECT source, row_key, record FROM set_aside ORDER BY source, row_key")


class OnPostgres:
    GARBAGE = "'\\xff'"

    def __init__(self, site, server):
        self.server = server
        site.env["BERTH_STORE"] = server.new_url()
        self.name = server.database

    def install(self, release):
        self.server.load(release / "postgres/berth.sql", self.name)
        return release / "postgres/answers"

    def change(self, script):
        self.server.sql(f"SET session_replication_role = replica; {script}", self.name)

    def refuses(self, statement):
        return self.rows(f"""CREATE FUNCTION pg_temp.refuses() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
            SET CONSTRAINTS ALL IMMEDIATE; {statement}; RAISE 'take it back';
            EXCEPTION WHEN foreign_key_violation THEN RETURN true; WHEN raise_exception THEN RETURN false; END $$;
            SELECT pg_temp.refuses()""") == ["t"]

    def rows(self, query):
        return self.server.sql(query, self.name).splitlines()

    def format(self):
        return int(*self.rows("SELECT version FROM berth_leader"))

    def schema(self):
        return self.server.schema(self.name)

    def set_aside(self):
        return self.rows("SELECT encode(source, 'escape'), encode(row_key, 'escape'), record FROM set_aside"
                         " ORDER BY source, row_key")


def open_database(site, kind, request):
    """The one that the site will use from now on."""
    return Sqlite(site) if kind == "sqlite" else OnPostgres(site, request.getfixturevalue("postgres"))


def check_answers(site, path):
    """Asks the questions that released/make asked."""
    for entry in ("\n" + path.read_text()).split("\n$ ")[1:]:
        question, _, answer = entry.partition("\n")
        assert site.out("sh", "-c", question, env={"TZ": "UTC"}) == answer.strip(), question
