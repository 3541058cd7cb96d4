#!/bin/sh
# Stands in for an agent that is asked about itself. VERSION and STATUS hold its answers, in shell.
case $* in
    --version | -V) eval "$VERSION" ;;
    "login status" | "auth status --json") eval "$STATUS" ;;
    *) exit 3 ;;
esac
