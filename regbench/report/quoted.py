"""The figure to quote, in words and cells."""

from regbench.analysis.quote import Quote
from regbench.analysis.ranking import Group
from regbench.core.wording import counted, listed
from regbench.report.text import Figures

MOST_CLASSES_IN_A_MATRIX = 12


def sentence(group: Group, who: str = "") -> str:
    if (quote := group.quote) is None:
        return ""
    show = Figures(group.metric, quote.score)
    who = who or (group.winner or group.runs[0]).label
    who += f", as an ensemble of {quote.members:,} members," if quote.members > 1 else ""
    interval = f" (95%: {show(quote.ci[0])} to {show(quote.ci[1])})" if quote.ci else ""
    guess = f"'{quote.guess}'" if quote.classes else "the mean"
    return (
        f"To quote: {who} has a test {group.metric.name} of {show(quote.score)}{interval} on "
        f"{counted(quote.rows, 'row')}; always guessing {guess} gives {show(quote.guess_score)}."
    )


def confusion(quote: Quote | None) -> list[list[str]]:
    """A header and a row for each true class; none where that would be too wide."""
    if not quote or quote.confusion is None or len(quote.classes) > MOST_CLASSES_IN_A_MATRIX:
        return []
    recall, names = quote.recall, quote.classes
    is_narrow = sum(len(name) + 2 for name in names) <= 44
    labels = names if is_narrow else [f"({place})" for place in range(1, len(names) + 1)]
    rows = [["True \\ predicted", *labels, "Recall"]]
    for name, label, counts in zip(names, labels, quote.confusion, strict=True):
        shown = f"{recall[name]:.1%}" if name in recall else ""
        rows.append([name if is_narrow else f"{label} {name}", *map(str, counts), shown])
    return rows


def lowest_recalls(quote: Quote | None) -> str:
    """Stands in for a matrix that is too wide."""
    if not quote or len(quote.classes) <= MOST_CLASSES_IN_A_MATRIX:
        return ""
    lowest = sorted(quote.recall.items(), key=lambda item: item[1])[:5]
    named = listed([f"'{name}' ({share:.0%})" for name, share in lowest])
    return f"Recall is lowest for {named}; --format json has all classes and their confusions."
