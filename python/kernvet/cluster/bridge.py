"""Turns the runs that the program asks for into Ray tasks, and sends their results back."""

import functools
import json
import os
import queue
import re
import socket
import threading
from typing import Any

from kernvet.answer import ANSWER_DESCRIPTOR
from kernvet.cluster import bundles, task
from kernvet.errors import Faulty, MissingTool

RETRIES = 5  # after the death of a worker or a node
SURVEY_SECONDS = 60


def connect(address: str) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise MissingTool("it is not installed: pip install 'kernvet[ray]'") from error
    try:
        ray.init(address=address, log_to_driver=False, logging_level="error")
    except (ConnectionError, ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())
        raise MissingTool(f"there is no cluster at {address}: {reason}") from error
    return ray


def split_flag(word: str) -> list[str]:
    """So that a path is a word of its own."""
    parts = re.fullmatch(r"(--baseline|--device)=(.+)|(-I)(.+)", word)
    return [part for part in parts.groups() if part] if parts else [word]


def flags_for_node(flags: list[str]) -> list[str]:
    """Ray chooses a task's GPU and shows it no other, so any number means the first."""
    words = [part for word in flags for part in split_flag(word)]
    return [
        "cuda" if before == "--device" and word.startswith("cuda:") else word
        for before, word in zip(["", *words], words, strict=False)
    ]


class Bridge:
    def __init__(self, ray: Any) -> None:
        self.ray = ray
        self.verify = ray.remote(max_retries=RETRIES)(task.verify)
        self.replies: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self.stored = functools.lru_cache(maxsize=512)(self.store)

    def store(self, problem: str) -> tuple[Any, set[str]]:
        files = bundles.gather_problem(problem)
        return self.ray.put(files), bundles.private_files(files)

    def architecture(self) -> int:
        """Of all the cluster's GPUs; 0 if they differ, or a node does not say."""
        ask = self.ray.remote(num_cpus=0)(task.architectures)
        pinned = self.ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        asked = [
            ask.options(scheduling_strategy=pinned(node["NodeID"], soft=False)).remote()
            for node in self.ray.nodes()
            if node["Alive"] and node["Resources"].get("GPU")
        ]
        try:
            found: set[int] = set().union(*self.ray.get(asked, timeout=SURVEY_SECONDS))
        except self.ray.exceptions.RayError:
            return 0
        return found.pop() if len(found) == 1 else 0

    def resources(self, run: dict[str, Any]) -> dict[str, Any]:
        if run["stage"] == "gate":
            names_gpu = "cuda" in run["flags"]
            return {"num_cpus": 0, "num_gpus": 1} if names_gpu else {"num_cpus": 1}
        alive = [node for node in self.ray.nodes() if node["Alive"]]
        if run["stage"] == "gpu":
            # With its share of the node's CPUs, which no gate then gets.
            have = [node["Resources"] for node in alive if node["Resources"].get("GPU")]
            shares = [each.get("CPU", 0) // each["GPU"] for each in have]
            return {"num_cpus": min(shares, default=0), "num_gpus": 1}
        # Timing on a CPU takes a whole node: the smallest, so that any other can stand in for it.
        nodes = [node for node in alive if node["Resources"].get("CPU")]
        if not nodes:
            return {"num_cpus": 1}
        node = min(nodes, key=lambda node: node["Resources"]["CPU"])
        strategies = self.ray.util.scheduling_strategies
        place = strategies.NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        return {"num_cpus": node["Resources"]["CPU"], "scheduling_strategy": place}

    def submit(self, run: dict[str, Any]) -> None:
        run["folder"] = os.getcwd()
        source = run.pop("source")
        run["flags"] = flags_for_node(run["flags"])
        named = [word for word in run["flags"] if os.path.exists(word)] + run["files"]
        named += [run["candidate"]] if source is None else []
        problem, private = self.stored(run["problem"])
        private = private - {os.path.abspath(name) for name in named}
        files = {name: data for name, data in bundles.gather(named).items() if name not in private}
        if source is not None:
            files[os.path.abspath(run["candidate"])] = source.encode()
        pending = self.verify.options(**self.resources(run)).remote(run, problem, files)
        pending.future().add_done_callback(functools.partial(self.note_end, run["slot"]))

    def note_end(self, slot: int, future: Any) -> None:
        error = future.exception()
        reply = {"error": str(error)[-1000:], "retryable": True} if error else future.result()
        self.replies.put({"slot": slot, **reply})

    def send_replies(self, channel: socket.socket) -> None:
        while True:
            channel.sendall(json.dumps(self.replies.get()).encode() + b"\n")


def answer(arguments: list[str]) -> str:
    bridge = Bridge(connect(arguments[0]))
    channel = socket.socket(fileno=os.dup(ANSWER_DESCRIPTOR))
    have = bridge.ray.cluster_resources()
    counts = {"cpus": int(have.get("CPU", 0)), "gpus": int(have.get("GPU", 0))}
    bridge.replies.put(counts | {"architecture": bridge.architecture()})
    threading.Thread(target=bridge.send_replies, args=(channel,), daemon=True).start()
    for line in channel.makefile("rb"):
        run = json.loads(line)
        try:
            bridge.submit(run)
        except (Faulty, OSError) as error:
            bridge.replies.put({"slot": run["slot"], "error": str(error), "retryable": False})
    bridge.ray.shutdown()
    os._exit(0)  # the program has hung up, and wants no answer
