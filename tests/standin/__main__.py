"""Serve the stand-in until Ctrl-C: `python -m tests.standin`."""

import argparse
import contextlib
import threading

from . import StandIn, cuda_python, load_repo, synthetic_repo


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.standin",
        description="Serve a stand-in GitHub on loopback, with NVIDIA/cuda-python by default.",
    )
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--name", metavar="OWNER/NAME", help="for --data and --synthetic")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--data", metavar="FILE.jsonl.gz", help="serve this file's items")
    source.add_argument("--synthetic", type=int, metavar="N", help="serve N made-up pull requests")
    args = parser.parse_args()

    if args.data:
        if not args.name:
            parser.error("--data needs --name")
        repo = load_repo(args.data, args.name)
    elif args.synthetic is not None:
        repo = synthetic_repo(args.name or "example/synthetic", args.synthetic)
    else:
        repo = cuda_python()

    with StandIn(repo, port=args.port) as site, contextlib.suppress(KeyboardInterrupt):
        print(site.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
