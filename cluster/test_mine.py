"""The job on a real standalone cluster: a master and two workers, all on loopback.

RESTITCH names the binary.
"""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import pyspark
from mine import run

RESTITCH = str(Path(os.environ.get("RESTITCH", "target/debug/restitch")).resolve())
SPARK = Path(pyspark.__file__).parent
LOOPBACK = "127.0.0.1"

JAVA = """import java.io.*;
class A {
    int first(File file) throws IOException {
        InputStream in = new FileInputStream(file);
        return in.read();
    }
}
"""
JAVA_FIXED = JAVA.replace("return in.read();", "try { return in.read(); } finally { in.close(); }")
CSHARP = """using System.IO;
class A { string First(string path) { var text = File.OpenText(path); return text.ReadLine(); } }
"""
CSHARP_FIXED = CSHARP.replace("var text", "using var text")


class JobTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {
            **os.environ,
            "SPARK_HOME": str(SPARK),
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_LOCAL_HOSTNAME": LOOPBACK,
            "SPARK_LOCAL_DIRS": str(self.folder),
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
            "PYSPARK_PYTHON": sys.executable,
            # Six JVMs start, and none lives long enough to gain from optimising.
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        }

    def test_the_result_is_a_single_machines_and_a_failure_costs_only_itself(self) -> None:
        repositories = [
            self.repository("shop", "A.java", JAVA, JAVA_FIXED).name,
            "missing",
            self.repository("billing", "A.cs", CSHARP, CSHARP_FIXED).as_uri(),
            self.repository("copy of shop", "A.java", JAVA + "\n", JAVA_FIXED).name,
        ]
        (self.folder / "list.txt").write_text("\n".join(["# All", *repositories, ""]))
        job = self.submit(self.cluster(), "--", "--third-party")

        self.assertEqual(job.returncode, 1, job.stdout + job.stderr)
        failures = dict(line.split("\t") for line in job.stdout.splitlines() if "\t" in line)
        self.assertEqual(list(failures), ["missing"])
        self.assertIn("there is no such folder", failures["missing"])
        for worker in ["one", "two"]:
            logs = (self.folder / worker).glob("app-*/*/stderr")
            self.assertIn("Finished task", "".join(log.read_text() for log in logs))

        self.restitch("mine", *repositories, "--third-party", "--kb=single")
        exported = self.restitch("export", "--kb=cluster")
        self.assertEqual(exported, self.restitch("export", "--kb=single"))
        fixes = [json.loads(line) for line in exported.splitlines()]
        self.assertEqual(
            [(fix["project"], fix["kind"], fix["own"]) for fix in fixes],
            [("shop", "leak", False), ("billing", "leak", False)],
        )

    def test_a_command_past_its_time_limit_is_stopped(self) -> None:
        failure = run(["sleep", "3600"], str(self.folder), 0.1)
        self.assertEqual(failure, "it took more than 0.1 seconds")

    def repository(self, name: str, file: str, *versions: str) -> Path:
        folder = self.folder / name
        folder.mkdir()
        user = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
        for text in versions:
            (folder / file).write_text(text)
            for command in [["init", "-q"], ["add", "."], ["commit", "-qm", "Edit"]]:
                subprocess.run(["git", *user, *command], cwd=folder, check=True)
        return folder

    def cluster(self) -> str:
        log = self.start("master", "master.Master")
        url = wait_for(log, r"Starting Spark master at (spark://\S+)")
        size = ["--cores", "1", "--memory", "1g"]
        workers = [
            self.start(name, "worker.Worker", *size, "--work-dir", str(self.folder / name), url)
            for name in ["one", "two"]
        ]
        for log in workers:
            wait_for(log, "(Successfully registered with master)")
        return url

    def start(self, name: str, role: str, *arguments: str) -> Path:
        path = self.folder / f"{name}.log"
        command = ["bash", str(SPARK / "bin/spark-class"), f"org.apache.spark.deploy.{role}"]
        address = ["--host", LOOPBACK, "--port", "0", "--webui-port", "0"]
        with path.open("w") as log:
            daemon = subprocess.Popen(
                [*command, *address, *arguments],
                env=self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.addCleanup(daemon.wait)
        self.addCleanup(os.killpg, daemon.pid, signal.SIGKILL)
        return path

    def submit(self, master: str, *flags: str) -> subprocess.CompletedProcess[str]:
        settings = {
            "spark.driver.host": LOOPBACK,
            "spark.driver.bindAddress": LOOPBACK,
            "spark.ui.enabled": "false",
            # No task starts before both workers are there.
            "spark.cores.max": "2",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
        }
        command = ["bash", str(SPARK / "bin/spark-submit"), "--master", master]
        command += [f"--conf={key}={value}" for key, value in settings.items()]
        job = Path(__file__).resolve().with_name("mine.py")
        command += [str(job), "list.txt", "--kb=cluster", f"--restitch={RESTITCH}", *flags]
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=900,
        )

    def restitch(self, *arguments: str) -> str:
        command = [RESTITCH, "kb", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True).stdout


def wait_for(log: Path, pattern: str) -> str:
    deadline = time.monotonic() + 300
    while time.monotonic() < deadline:
        if found := re.search(pattern, log.read_text()):
            return found[1]
        time.sleep(0.5)
    raise AssertionError(f"no `{pattern}` in:\n{log.read_text()}")


if __name__ == "__main__":
    unittest.main()
