"""Both APIs, and their failures, against a server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from optimizing import OptimizeTest, fenced, kernel

KEY = "made-up-key-0123456789"
AT_ONCE = {"retry-after-ms": "1"}
HANG, DROP, CUT = "hang", "drop", "cut"


class Stream(list):
    """Server-sent events."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, body))
        response = self.server.responses.pop(0)
        if response == HANG:
            self.rfile.read()  # until the client gives up
        elif response == CUT:
            self.wfile.write(
                b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\nretry-after-ms: 1\r\n\r\n{"id"'
            )
        elif isinstance(response, Stream):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n")
            self.wfile.write(b"retry-after-ms: 1\r\n\r\n: a comment\r\n\r\n")
            for event in response:
                data = event if isinstance(event, str) else json.dumps(event, indent=1)
                lines = "".join(f"data: {line}\r\n" for line in data.splitlines())
                self.wfile.write(f"event: any\r\n{lines}\r\n".encode())
        elif response != DROP:
            status, content, headers = response
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(data)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class EitherApi:
    """Subclasses say how their API words things."""

    def setUp(self):
        super().setUp()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.environment[self.variable] = KEY + "\r\n"

    def ask(self, responses, *flags, status=0):
        """Every response must be asked for, and no more."""
        self.server.responses, self.server.requests = list(responses), []
        flags = ("--model", self.model, "--base-url", self.url, "--no-time", "--rounds", 1, *flags)
        run = self.optimize(*flags, status=status)
        self.assertEqual(len(self.server.requests), len(responses), run["printed"])
        self.assertNotIn(KEY, str(run))
        self.assertNotIn(KEY.encode(), self.database.read_bytes())
        return run

    def test_replies_of_every_kind_and_the_budget_of_tokens(self):
        source = kernel(remark="é")
        responses = [
            self.reply(fenced("snippet\n") + "```c\nvoid sol", self.truncated),
            self.reply(f"No code, but your key is {KEY}."),
            self.reply(None, self.refused),
            self.reply(fenced(source)),
        ]
        flags = ("--rounds", 9, "--tokens", 400, "--max-tokens", 50, "--temperature", 0.7)
        run = self.ask(responses, *flags)
        self.assertEqual(self.outcomes(run), ["no_code", "no_code", "error", "verified"])
        self.assertIn("limit of tokens", run["attempts"][0]["note"])
        self.assertEqual(run["attempts"][3]["source"], source)
        tokens = {"input": 100, "output": 20, "estimated": False}
        self.assertEqual(run["attempts"][3]["tokens"], tokens)
        self.assertIn("4 attempts, 480 tokens", run["printed"])
        self.assertIn("stopped by --tokens", run["printed"])
        path, headers, body = self.server.requests[0]
        self.assertEqual(path, self.path)
        self.assertEqual({name: headers[name] for name in self.headers}, self.headers)
        (message,) = body.pop("messages")
        given = {"model": self.model, "max_tokens": 50, "temperature": 0.7}
        self.assertEqual(body, given | self.streaming)
        self.assertEqual(message["role"], "user")
        self.assertIn(self.start.read_text(), message["content"])

    def test_a_draft_is_never_judged(self):
        draft = fenced(kernel())
        responses = [
            self.reply(draft + "But better would be", self.truncated),
            self.reply(draft, self.refused),
            self.reply(f"<think>\n{draft}</think>\nI give up."),
            self.reply(f"<think>\n{draft}</think>"),
            self.reply(None, self.truncated),
        ]
        run = self.ask(responses, "--rounds", 5, "--max-tokens", 50)
        self.assertEqual(self.outcomes(run), ["no_code", "error", "no_code", "no_code", "no_code"])
        self.assertIn("only thinking", run["attempts"][3]["note"])
        self.assertIn("on thinking; raise --max-tokens", run["attempts"][4]["note"])

    def test_a_stream_is_gathered_and_one_that_breaks_off_is_sent_again(self):
        source = kernel(remark="é")
        draft = self.stream(fenced(kernel(remark="a draft")))
        failure = self.error(500, "overloaded")[1]
        broken = [Stream(draft[:-3]), Stream([*draft[:-3], failure])]
        (attempt,) = self.ask([*broken, self.stream(fenced(source))])["attempts"]
        self.assertEqual((attempt["outcome"], attempt["source"]), ("verified", source))
        self.assertGreater(attempt["tokens"]["output"], 20 + len(source) // 4)
        (attempt,) = self.ask([self.stream("Nothing.")])["attempts"]
        self.assertEqual(attempt["tokens"], {"input": 100, "output": 20, "estimated": False})

    def test_a_request_that_times_out_costs_tokens_but_no_round(self):
        flags = ("--reply-timeout", 2, "--max-tokens", 5000)
        run = self.ask([HANG], *flags, "--tokens", 5000)
        self.assertIn("stopped by --tokens", run["printed"])
        self.assertEqual(run["attempts"][0]["tokens"]["output"], 5000)
        run = self.ask([self.reply("One.")], "--resume", run["id"])
        self.assertEqual([attempt["round"] for attempt in run["attempts"]], [1, 1])

    def test_passing_failures_cost_no_round(self):
        responses = [
            DROP,
            HANG,
            CUT,
            self.error(429, "slow down", {"retry-after-ms": "10", "retry-after": "9999"}),
            self.error(529, "overloaded", {"Retry-After": "0.01"}),
            self.error(408, "too slow", AT_ONCE),
            self.error(400, "try again", AT_ONCE | {"x-should-retry": "true"}),
            (502, b"<html>Bad gateway</html>", AT_ONCE),
            (200, b"not JSON", AT_ONCE),
            self.reply("Nothing."),
        ]
        run = self.ask(responses, "--retries", 9, "--reply-timeout", 2)
        self.assertEqual(self.outcomes(run), ["no_code"])

    def test_lasting_failures_stop_the_run_and_it_can_go_on(self):
        busy = self.error(500, "broken", AT_ONCE)
        far = "Fri, 01 Jan 2100 00:00:00 GMT"
        for responses, status, message in (
            ([self.reply("One."), busy, busy], 3, "500: broken (try 2 of 2)"),
            (
                [self.error(401, f"bad key {KEY}")],
                2,
                f"removed]; the key comes from {self.variable}",
            ),
            ([self.error(404, "no \x1b[2J", {"request-id": "r1"})], 2, "no ?[2J (request r1)"),
            ([self.error(429, "wait", {"Retry-After": "7200"})], 3, "due in 7200 s"),
            ([self.error(429, "wait", {"Retry-After": far})], 3, "longer than the time allowed"),
            *(([self.error(429, "spent", AT_ONCE, **why)], 3, "spent") for why in self.quotas),
            ([self.error(503, "never", {"x-should-retry": "false"})], 3, "never"),
            ([(307, b"", {"Location": self.url + "/elsewhere"})], 2, "says 307"),
        ):
            with self.subTest(message):
                run = self.ask(responses, "--rounds", 2, "--retries", 1, status=status)
                self.assertIn(message, run["printed"])
                self.assertEqual((run["id"], len(run["attempts"]), run["finished"]), (1, 1, False))
        self.assertEqual(self.best.read_text(), self.start.read_text())
        run = self.ask([self.reply("Two.")], "--rounds", 2)
        self.assertEqual([attempt["reply"] for attempt in run["attempts"]], ["One.", "Two."])


class OpenAi(EitherApi, OptimizeTest):
    model, variable, path = "small", "OPENAI_API_KEY", "/v1/chat/completions"
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    truncated, refused = "length", "content_filter"
    streaming = {"stream": True, "stream_options": {"include_usage": True}}
    quotas = [
        {"code": "insufficient_quota"},
        {"code": "project_spend_limit_exceeded"},
        {"code": "organization_usage_limit_exceeded"},
    ]

    def reply(self, text, reason="stop"):
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": reason}
        usage = {"prompt_tokens": 100, "completion_tokens": 20}
        return 200, {"choices": [choice], "usage": usage}, {}

    def error(self, status, message, headers=None, **more):
        return status, {"error": {"message": message, "type": "error"} | more}, headers or {}

    def stream(self, text):
        deltas = [{"reasoning_content": fenced("a thought\n")}, *({"content": c} for c in text)]
        events = [{"choices": [{"delta": delta, "finish_reason": None}]} for delta in deltas]
        last = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
        return Stream([*events, last, self.reply("")[1] | {"choices": []}, "[DONE]"])

    def test_an_error_within_a_success_costs_no_round(self):
        failed = self.reply(fenced(kernel()), "error")[1]
        run = self.ask([(200, failed, AT_ONCE), self.reply("Nothing.")])
        self.assertEqual(self.outcomes(run), ["no_code"])
        failed["choices"][0]["error"] = {"code": 402, "message": "no credit"}
        self.assertIn("no credit", self.ask([(200, failed, {})], status=3)["printed"])

    def test_a_server_may_refuse_to_stream(self):
        self.ask([self.error(400, "no", param="stream"), self.reply("Nothing.")], "--retries", 0)
        self.assertEqual(self.server.requests[1][2].keys(), {"model", "messages"})

    def test_a_local_server_needs_no_key_and_a_new_model_gets_the_new_field(self):
        del self.environment[self.variable]
        refusal = self.error(
            400,
            "'max_tokens' is not supported. Use 'max_completion_tokens'.",
            param="max_tokens",
            code="unsupported_parameter",
        )
        reply = self.reply("Nothing at all.")
        del reply[1]["usage"]
        run = self.ask([refusal, reply], "--max-tokens", 50, "--retries", 0)
        _, headers, body = self.server.requests[1]
        self.assertNotIn("Authorization", headers)
        self.assertEqual((body.get("max_tokens"), body["max_completion_tokens"]), (None, 50))
        self.assertTrue(run["attempts"][0]["tokens"]["estimated"])
        self.assertGreater(run["attempts"][0]["tokens"]["input"], 100)

    def test_a_date_that_is_past_gets_the_usual_delay(self):
        past = self.error(429, "wait", {"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"})
        # The delays double from 0.5 s, so the ninth is 6 s at least.
        responses = [self.error(429, "wait", AT_ONCE)] * 8 + [past]
        run = self.ask(responses, "--retries", 9, "--time", 5, status=3)
        self.assertIn("longer than the time allowed", run["printed"])

    def test_wrong_settings_send_nothing(self):
        self.server.requests = []
        self.environment["TWO_LINES"] = "key\nX-Other: header"
        for flags, message in (
            (("--api", "other"), "--api is openai or anthropic"),
            (("--base-url", self.url.removeprefix("http://")), "must start with http://"),
            (("--api-key-env", "UNSET"), "set the variable that --api-key-env names"),
            (("--api-key-env", "TWO_LINES"), "a character that no key has"),
        ):
            run = self.optimize("--model", "m", "--base-url", self.url, *flags, status=2)
            self.assertIn(message, run["printed"])
        self.assertEqual(self.server.requests, [])


class Anthropic(EitherApi, OptimizeTest):
    model, variable, path = "claude-small", "ANTHROPIC_API_KEY", "/v1/messages"
    headers = {"x-api-key": KEY, "anthropic-version": "2023-06-01", "Authorization": None}
    truncated, refused = "max_tokens", "refusal"
    streaming = {"stream": True}
    quotas = [
        {"details": {"error_code": "enforced_spend_limit_reached"}},
        {"details": {"error_code": "contract_spend_limit_reached"}},
    ]

    def reply(self, text, reason="end_turn"):
        blocks = [{"type": "text", "text": part} for part in (text[:9], text[9:])] if text else []
        blocks.append({"type": "thinking", "thinking": fenced("a thought\n")})
        usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 20}
        return 200, {"content": blocks, "stop_reason": reason, "usage": usage}, {}

    def error(self, status, message, headers=None, **more):
        error = {"type": "api_error", "message": message} | more
        return status, {"type": "error", "error": error}, headers or {}

    def stream(self, text):
        usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1}
        deltas = [{"type": "thinking_delta", "thinking": fenced("a thought\n")}]
        deltas += [{"type": "text_delta", "text": each} for each in text]
        end = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 20}}
        return Stream(
            [
                {"type": "message_start", "message": {"content": [], "usage": usage}},
                *({"type": "content_block_delta", "delta": delta} for delta in deltas),
                {"type": "content_block_stop"},
                {"type": "message_delta"} | end,
                {"type": "message_stop"},
            ]
        )

    def test_thinking_alone_raises_the_limit_as_far_as_the_model_allows(self):
        thinking = self.reply(None, self.truncated)
        run = self.ask([thinking, thinking, self.error(400, "too many"), self.reply("Nothing.")])
        limits = [body["max_tokens"] for _, _, body in self.server.requests]
        self.assertEqual(limits, [16384, 32000, 64000, 32000])
        self.assertEqual([attempt["tokens"]["output"] for attempt in run["attempts"]], [60])
