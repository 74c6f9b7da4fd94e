"""Turns the runs that the program asks for into Ray tasks, and sends their results back."""

import functools
import json
import os
import queue
import socket
import threading
from typing import Any

from kernvet.answer import ANSWER_DESCRIPTOR
from kernvet.cluster import bundles, task
from kernvet.errors import Faulty, MissingTool

RETRIES = 5  # after the death of a worker or a node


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


class Bridge:
    def __init__(self, ray: Any) -> None:
        self.ray = ray
        self.verify = ray.remote(max_retries=RETRIES)(task.verify)
        self.replies: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self.stored = functools.lru_cache(maxsize=512)(
            lambda problem: ray.put(bundles.gather_problem(problem))
        )

    def resources(self, stage: str) -> dict[str, Any]:
        if stage != "host":
            return {"num_cpus": 0, "num_gpus": 1} if stage == "gpu" else {"num_cpus": 1}
        # Timing on a CPU takes a whole node: the smallest, so that any other can stand in for it.
        nodes = [
            node for node in self.ray.nodes() if node["Alive"] and node["Resources"].get("CPU")
        ]
        if not nodes:
            return {"num_cpus": 1}
        node = min(nodes, key=lambda node: node["Resources"]["CPU"])
        strategies = self.ray.util.scheduling_strategies
        place = strategies.NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        return {"num_cpus": node["Resources"]["CPU"], "scheduling_strategy": place}

    def submit(self, run: dict[str, Any]) -> None:
        run["folder"] = os.getcwd()
        source = run.pop("source")
        named = [word for word in run["flags"] if os.path.exists(word)]
        files = bundles.gather(named + run["files"] + [run["candidate"]] * (source is None))
        if source is not None:
            files[os.path.abspath(run["candidate"])] = source.encode()
        pending = self.verify.options(**self.resources(run["stage"])).remote(
            run, self.stored(run["problem"]), files
        )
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
    bridge.replies.put({"cpus": int(have.get("CPU", 0)), "gpus": int(have.get("GPU", 0))})
    threading.Thread(target=bridge.send_replies, args=(channel,), daemon=True).start()
    for line in channel.makefile("rb"):
        run = json.loads(line)
        try:
            bridge.submit(run)
        except (Faulty, OSError) as error:
            bridge.replies.put({"slot": run["slot"], "error": str(error), "retryable": False})
    bridge.ray.shutdown()
    os._exit(0)  # the program has hung up, and wants no answer
