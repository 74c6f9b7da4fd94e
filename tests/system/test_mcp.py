"""kernvet mcp: driven by the official SDK's client, and line by line for what that never sends."""

import asyncio
import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from support import DOUBLE, KERNVET, ROOT, Test, c_double, cuda_double

sys.path.insert(0, str(ROOT / ".toolchain" / "mcp"))

from mcp import Client, MCPError, StdioServerParameters  # noqa: E402

META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
ENDLESS = {"problem": "problem.yaml", "source": c_double(before="for (;;) pause();")}


class Server(Test):
    def setUp(self):
        super().setUp()
        self.problem(DOUBLE.replace("4096", "1024").replace("20000", "2000"))
        self.temporary = self.folder / "temporary"
        self.temporary.mkdir()
        self.environment["TMPDIR"] = str(self.temporary)

    def call_folders(self):
        return list(self.temporary.glob("kernvet-mcp-*"))

    def children(self):
        """The verifications that are running, which name their folder in their arguments."""
        parents = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"--json={self.temporary}".encode() in (folder / "cmdline").read_bytes():
                    status = (folder / "stat").read_text().rpartition(")")[2]
                    parents[folder.name] = status.split()[1]
        # Between fork and exec, a verification's own children have its arguments too.
        return [process for process, parent in parents.items() if parent not in parents]


class Flags(Test):
    def test_a_wrong_flag_ends_the_server_before_it_serves(self):
        command = [KERNVET, "mcp", "--", "--devise", "cpu"]
        run = subprocess.run(command, input="", capture_output=True, text=True)
        self.assertEqual((run.returncode, run.stdout), (2, ""))
        self.assertIn("did you mean --device?", run.stderr)


class OfficialClient(Server):
    def drive(self, conversation, *flags, **options):
        server = StdioServerParameters(
            command=str(KERNVET),
            args=["mcp", "--", "--seed", "1", *flags],
            env=self.environment,
            cwd=self.folder,
        )

        async def connect():
            async with Client(server, **options) as self.client:
                await conversation()

        asyncio.run(connect())
        self.assertEqual(self.call_folders(), [])

    async def ask(self, tool, failed=False, progress=None, **arguments):
        result = await self.client.call_tool(tool, arguments, progress_callback=progress)
        (content,) = result.content
        self.assertEqual(result.is_error, failed, content.text)
        return content.text

    def test_clients_with_and_without_the_handshake_find_the_tools_and_the_problems(self):
        for mode, version in [("auto", "2026-07-28"), ("legacy", "2025-11-25")]:

            async def conversation(version=version):
                self.assertEqual(self.client.protocol_version, version)
                names = [tool.name for tool in (await self.client.list_tools()).tools]
                self.assertEqual(names, ["problems", "lint", "verify", "compare", "profile"])
                self.assertIn("\nsoftmax ", await self.ask("problems"))
                self.assertIn('extern "C" void solve(', await self.ask("problems", name="softmax"))
                self.assertIn("softmax", await self.ask("problems", True, name="softmx"))
                with self.assertRaises(MCPError):
                    await self.client.call_tool("optimise", {})

            self.drive(conversation, mode=mode)

    def test_a_rejection_gives_the_case_and_the_line_and_an_acceptance_what_was_not_checked(self):
        wrong = cuda_double("if (i < n) y[i] = i == 5 ? 0 : 2 * x[i]; // \033[2J")
        steps = []

        async def note(progress, total, message):
            steps.append((progress, total, message))

        async def conversation():
            text = await self.ask("verify", problem=".", source=wrong, language="cu")
            self.assertRegex(text, r"^rejected by smoke\ny\[5\] is 0, but should be .*, at n=6\n")
            self.assertIn("candidate.cu:3   `if (i < n) y[i] = i == 5 ? 0 : 2 * x[i]; // ?[", text)
            self.assertLess(len(text), 500)
            text = await self.ask("verify", progress=note, problem=".", candidate="-right.c")
            self.assertRegex(text, "^accepted, not timed; unchecked: work, memory, races\n")
            self.assertLess(len(text), 200)
            text = await self.ask("verify", problem=".", source="void solve(", language=".c")
            self.assertRegex(text, "^rejected by build\n")
            self.assertNotIn("kernvet-mcp-", text)

        self.write("-right.c", c_double())
        self.drive(conversation)
        done = [progress for progress, _, _ in steps]
        self.assertEqual(done, sorted(set(done)))
        self.assertEqual(int(done[-1]), 16)
        self.assertTrue(all(progress <= total and message for progress, total, message in steps))

    def test_compare_times_against_the_given_baseline_and_never_on_the_virtual_gpu(self):
        async def conversation():
            sides = {"source": c_double(), "baseline_source": c_double(before=";")}
            text = await self.ask("compare", problem=".", language="c", budget=0.1, **sides)
            self.assertRegex(text, r"^accepted, .*x .*\(95%: .*\nn=1024: .* against baseline.c's ")
            gpu = {"source": cuda_double(), "language": "cu", "device": "virtual"}
            text = await self.ask("compare", problem=".", counts=True, **gpu)
            self.assertRegex(text, "^accepted, not timed\nnot timed: .*virtual")
            self.assertRegex(text, r"\ncandidate.cu:3: \d+ instructions, 1024 FLOP")
            sides = {"source": cuda_double(), "baseline_source": cuda_double(), "language": "cu"}
            text = await self.ask("profile", problem=".", arch="sm_80", **sides)
            self.assertRegex(
                text, r"\ncandidate  estimated .*\nbaseline .*\nlikely faster: unclear"
            )

        self.drive(conversation)

    def test_lint_tells_a_sound_problem_from_a_faulty_one(self):
        async def conversation():
            self.assertRegex(await self.ask("lint", problem="problem.yaml"), "^sound: ")
            self.write("reference.c", c_double("y[i] = 0;"))
            self.assertRegex(await self.ask("lint", problem="problem.yaml"), "^faulty: .*\nfails ")

        self.drive(conversation)

    def test_what_could_not_be_judged_is_not_a_pass(self):
        async def conversation():
            text = await self.ask("verify", problem=".", candidate="reference.c")
            self.assertRegex(text, r"^undecided \(unsupported\), which is not a pass\n")

        self.drive(conversation, "--only", "smoke")

    def test_wrong_arguments_are_explained_to_the_model(self):
        cases = [
            ({"candidate": "reference.c"}, "problem is required"),
            ({"problem": "."}, "either candidate"),
            ({"problem": ".", "candidate": "a.c", "source": "x"}, "either candidate"),
            ({"problem": ".", "source": "x"}, "needs language"),
            ({"problem": ".", "source": "x", "language": "c/../../x.c"}, "needs language"),
            ({"problem": ".", "source": "x\0y", "language": "c"}, "without NUL"),
            ({"problem": 3, "candidate": "a.c"}, "problem must be a string"),
            ({"problem": ".", "candidate": "a.c", "seed": "1"}, "no argument 'seed'"),
            ({"problem": ".", "candidate": "--no-sandbox"}, "./--no-sandbox"),
            ({"problem": ".", "candidate": "a.c", "source": None, "device": ""}, "read a.c"),
            ({"problem": ".", "candidate": "a.c", "device": "tpu"}, "cannot be 'tpu'"),
        ]

        async def conversation():
            for arguments, message in cases:
                self.assertIn(message, await self.ask("verify", True, **arguments))

        self.drive(conversation)

    def test_cancelling_ends_the_verification_and_lets_the_next_one_start(self):
        async def conversation():
            built = asyncio.Event()

            async def note(progress, total, message):
                if message == "smoke":
                    built.set()

            call = asyncio.create_task(self.ask("verify", progress=note, language="c", **ENDLESS))
            await built.wait()
            self.assertEqual(len(self.children()), 1)
            self.assertIn("softmax", await self.ask("problems"))
            call.cancel()
            with suppress(asyncio.CancelledError):
                await call
            await self.ask("verify", True, problem=".", candidate="absent.c")
            self.assertEqual((self.children(), self.call_folders()), ([], []))

        self.drive(conversation, "--timeout", "3000", read_timeout_seconds=600)


class Wire(Server):
    def setUp(self):
        super().setUp()
        self.server = subprocess.Popen(
            [KERNVET, "mcp", "--", "--timeout", "3000"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self.environment,
            cwd=self.folder,
        )
        self.addCleanup(self.server.__exit__, None, None, None)

    def send(self, line):
        self.server.stdin.write(line + b"\r\n")
        self.server.stdin.flush()

    def request(self, identifier, method, meta=META, **parameters):
        message = {"jsonrpc": "2.0", "method": method, "params": parameters | {"_meta": meta}}
        self.send(json.dumps(message | ({"id": identifier} if identifier else {})).encode())

    def receive(self):
        return json.loads(self.server.stdout.readline())

    def start_endless(self, identifier):
        meta = META | {"progressToken": identifier}
        arguments = ENDLESS | {"language": "c"}
        self.request(identifier, "tools/call", meta, name="verify", arguments=arguments)

    def wait_for(self, token, message):
        while True:
            progress = self.receive()["params"]
            if (progress["progressToken"], progress["message"]) == (token, message):
                return

    def test_bad_messages_get_their_error_codes_and_the_server_goes_on(self):
        for line, code in [
            (b'{"jsonrpc": ', -32700),
            (b'"\xff"', -32700),
            (b"[" * 100000, -32700),
            (b"[]", -32600),
            (b'{"jsonrpc": "2.0", "id": null, "method": "ping"}', -32600),
            (b'{"id": 1, "method": "ping"}', -32600),
            (b" " * (17 << 20) + b"{}", -32600),
            (b'{"jsonrpc": "2.0", "id": 1, "method": "resources/list"}', -32601),
            (b'\xef\xbb\xbf{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}', -32602),
        ]:
            self.send(line)
            self.assertEqual(self.receive()["error"]["code"], code, line[:80])
        self.send(b"")
        self.request(None, "notifications/cancelled", requestId=99)
        self.request("é", "tools/list", META | {"io.modelcontextprotocol/protocolVersion": "1900"})
        answer = self.receive()
        self.assertEqual((answer["id"], answer["error"]["code"]), ("é", -32022))
        self.assertIn("2026-07-28", answer["error"]["data"]["supported"])
        self.request(2, "tools/list")
        self.assertEqual(self.receive()["result"]["resultType"], "complete")

    def test_the_handshake_takes_an_old_version_and_answers_an_unknown_one_with_its_own(self):
        for asked, given in [("2024-11-05", "2024-11-05"), ("1900", "2025-11-25")]:
            self.request(1, "initialize", {}, protocolVersion=asked, capabilities={})
            self.assertEqual(self.receive()["result"]["protocolVersion"], given)

    def test_a_batch_is_answered_as_a_whole_in_the_revision_that_has_them(self):
        def message(identifier, method, **parameters):
            known = {"id": identifier} if identifier else {}
            return {"jsonrpc": "2.0", "method": method, "params": parameters} | known

        def send(*batch):
            self.send(json.dumps(batch).encode())

        send(message(1, "ping"))
        self.assertEqual(self.receive()["error"]["code"], -32600)
        self.request(1, "initialize", {}, protocolVersion="2025-03-26", capabilities={})
        self.receive()
        send(message(None, "notifications/initialized"))
        send(
            message("ping", "ping"),
            message("tool", "tools/call", name="problems"),
            message("endless", "tools/call", name="verify", arguments=ENDLESS | {"language": "c"}),
            message("again", "initialize"),
            [message("nested", "ping")],
        )
        send(message(None, "notifications/cancelled", requestId="endless"))
        answers = {answer["id"]: answer for answer in self.receive()}
        self.assertEqual(answers.keys(), {"ping", "tool", "again", None})
        self.assertIn("softmax", answers["tool"]["result"]["content"][0]["text"])
        self.assertEqual({answers[key]["error"]["code"] for key in ("again", None)}, {-32600})

    def test_calls_take_turns_and_one_that_is_cancelled_is_never_answered(self):
        self.start_endless("first")
        self.start_endless("second")
        self.wait_for("second", "waiting for an earlier call")
        self.assertEqual(len(self.children()), 1)
        self.request(None, "notifications/cancelled", requestId="first")
        self.wait_for("second", "smoke")
        rest, _ = self.server.communicate()
        self.assertNotIn(b"first", rest)
        self.assertEqual(
            (self.server.returncode, self.children(), self.call_folders()), (0, [], [])
        )

    def test_a_signal_leaves_no_process_and_no_folder(self):
        self.start_endless(7)
        self.wait_for(7, "smoke")
        self.server.terminate()
        self.assertEqual((self.server.wait(), self.children(), self.call_folders()), (0, [], []))
