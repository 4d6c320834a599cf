"""What launchers/spark.py ships, which takes no Spark to tell. mod.rs runs this."""

import importlib
import os
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "launchers"))
sys.modules["pyspark"] = mock.Mock()
spark = importlib.import_module("spark")


class Shipping(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(suffix="[1]")
        self.addCleanup(scratch.cleanup)
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(scratch.name)
        self.write("etc/site.toml", "")

    def write(self, name, text=""):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)

    def unpack(self, job, *arguments, **variables):
        """The workspace of an executor whose own environment has only `A`."""
        self.write("jobs/job", job)
        variables.update(HOME="/dev/null/home", ROWFERRY_CONFIG="etc/site.toml")
        command = ["spark.py", "jobs/job", "--workers", "1", *arguments]
        with mock.patch.dict(os.environ, variables, clear=True), mock.patch("sys.argv", command):
            parcel = spark.Parcel(spark.parse_options())
        with mock.patch.dict(os.environ, {"A": "the executor's"}, clear=True):
            return spark.Workspace(parcel, "rowferry", tempfile.mkdtemp(dir=Path.cwd()), str)

    def test_every_spelling_of_a_variable_takes_the_drivers_value(self):
        for line in [
            "x = '${A}'",
            "x = '${A:-a:-b}'",
            "x = 'id IN (${A:sql})'",
            "x = '${A:sql:-1}'",
            'x = """a \\""" # ${A}"""',
            'x = ["""say "it"""", "${A}"]',
            "grants.env = ['${B:-A}']",
        ]:
            with self.subTest(line):
                self.assertEqual(self.unpack(line, A="driver's").environment["A"], "driver's")
                self.assertNotIn("A", self.unpack(line).environment)

    def test_what_only_looks_like_a_variable_stays_on_the_driver(self):
        for job in ["x = '$${B}'", "# x = '${B}'", "x = '$B'", '{"x": "${B}"}']:
            self.assertNotIn("B", self.unpack(job, B="secret").environment)

    def test_a_datax_jobs_files_start_at_the_working_folder(self):
        self.write("keys/etl.keytab", "right")
        self.write("jobs/keys/etl.keytab", "wrong")
        job = """{/* it's */ "kerberosKeytabFilePath": "${folder}/$user.keytab", 'a': 1}"""
        space = self.unpack(job, "-D", "folder=keys", "-D", "user=etl")
        self.assertEqual(Path(space.folder, "keys/etl.keytab").read_text(), "right")
        self.assertEqual(Path(space.folder, space.parcel.job).read_text(), job)

    def test_an_escaped_name_is_that_of_its_file(self):
        for job, name in [
            (r'x = "\u5ba2\U0001F642\x41 \"\\u0041"', 'jobs/客🙂A "\\u0041'),
            ('x = """ke\\\n   y"""', "jobs/key"),
            (r"x = 'a\u0041'", r"jobs/a\u0041"),
            (r'{"x": "keys\/\u5ba2\ud83d\uDE42"}', "keys/客🙂"),
            (r"{'x': 'it\'s', 'y': '\ud83d'}", "it's"),
        ]:
            with self.subTest(job):
                self.write(name, "right")
                shipped = Path(self.unpack(job).folder, name.replace("jobs/", ""))
                self.assertEqual(shipped.read_text(), "right")
        self.write("jobs/客/a.csv")
        with self.assertRaisesRegex(spark.Failure, "relative path"):
            self.unpack(r'"p\u0061th" = "\u5ba2"')

    def test_a_site_files_paths_start_at_it(self):
        self.write("etc/site.toml", "[settings]\nspill_dir = '${B}'")
        environment = self.unpack("", B="spill").environment
        self.assertEqual(environment["B"], "spill")
        self.assertTrue(Path(environment["ROWFERRY_CONFIG"]).with_name("spill").is_dir())

    def test_a_source_that_would_stay_behind_is_refused(self):
        self.write("jobs/rows/2024/a.csv")
        for path in [".", "rows", "../jobs/rows/*/a.csv", "**/*.csv", "{rows,more}"]:
            with self.subTest(path), self.assertRaisesRegex(spark.Failure, "relative path"):
                self.unpack(f"path = '{path}'")
        for path in ["hdfs://namenode/rows", Path("jobs/rows").resolve(), "$.items[*]"]:
            self.unpack(f"path = '{path}'")
        self.unpack("path = 'rows/2024/*.csv'\ngrants.folders = ['rows']")
        self.unpack("path = 'rows'", "--ship", "rows")


if __name__ == "__main__":
    unittest.main()
