"""Ten times the members, checkpoints, and a cluster: each a whole `regbench train` command."""

from benchmarks.timing import train_command


def sweep(runs):
    values = {"from": 0.01, "to": 10, "steps": runs, "log": True}
    return {
        "data": "wine",
        "training": {"epochs": 30},
        "seeds": 10,
        "sweep": {"regularization.l2": values},
    }


LONG = {
    "data": "mnist_5k",
    "model": {"hidden": [512, 256]},
    "training": {"epochs": 60},
    "seeds": 4,
    "sweep": {"regularization.dropout": [0, 0.2, 0.35, 0.5]},
}


def table(device):
    yield "Study", "Seconds", "Against the row above", "Peak memory, MB"
    studies = [
        [("1,000 members in 100 runs", sweep(100)), ("10,000 members in 1,000 runs", sweep(1000))],
        [
            (
                "16 MLPs on mnist_5k, no checkpoints",
                LONG,
                (),
                {"REGBENCH_CHECKPOINT_SECONDS": "1e9"},
            ),
            ("with checkpoints", LONG),
            ("with checkpoints, on `--cluster local`", LONG, ("--cluster", "local")),
        ],
    ]
    for alike in studies:
        before = None
        for name, config, *arguments in alike:
            seconds, peak = train_command(config, device, *arguments)
            ratio = f"{seconds / before:.2f}×" if before else ""
            yield name, f"{seconds:.1f}", ratio, f"{peak:,.0f}"
            before = seconds
