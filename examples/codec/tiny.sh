#!/bin/sh
# A made-up agent for main.rs to supervise. It has no model: it follows the plan in its argument.

say() { echo "SAY $1"; }
run() { echo "RUN $1" && echo "RAN $(sh -c "$1" </dev/null 2>&1 | tr '\n' ' ')"; }
ask() { echo "ASK $1" && read -r answer && [ "$answer" = YES ]; }
reply() { echo "DONE $1" && exit; }
fail() { echo "FAIL $1" && exit 1; }

read -r prompt
echo "BEGIN $prompt"
eval "$1"
