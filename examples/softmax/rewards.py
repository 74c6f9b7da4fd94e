"""Prints the reward of each result in a file that `kernvet batch` wrote."""

import json
import sys

import kernvet

with open(sys.argv[1]) as lines:
    results = [json.loads(line) for line in lines]
for result in sorted(results, key=lambda result: result["id"]):
    print(result["id"], kernvet.reward(result))
