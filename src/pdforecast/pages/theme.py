"""The look that all charts share. Okabe and Ito's colours come first, for colour-blind readers."""

from typing import Any

BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
INK, MUTED, GREY, RULE, FAINT = "#1c2733", "#55616e", "#8b96a1", "#c5ccd3", "#e9edf0"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, GREY, "#882255", "#999933", "#332288")
SEQUENTIAL = ("#dcebf5", "#6fb1d9", BLUE, "#08304f")
DIVERGING = (BLUE, "#f7f7f7", VERMILION)
DASHES = ([1, 0], [6, 3], [2, 2], [8, 3, 2, 3], [12, 3], [4, 5])  # so that lines differ on grey paper too

PAGE_WIDTH = 860
WIDTH, HEIGHT = 620, 260

_LABELS = {"labelColor": MUTED, "labelFontSize": 12, "titleColor": INK, "titleFontSize": 12}

CONFIG: dict[str, Any] = {
    "font": "Arial, Helvetica, Liberation Sans, sans-serif",
    "background": "white",
    "padding": 4,
    "aria": False,  # the figure as a whole is labelled, which spares a label on each of thousands of marks
    "view": {"stroke": None, "continuousWidth": WIDTH, "continuousHeight": HEIGHT},
    "axis": _LABELS
    | {
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "domainColor": RULE,
        "tickColor": RULE,
        "gridColor": FAINT,
        "labelLimit": 230,
        "labelFlush": False,
    },
    "axisQuantitative": {"tickCount": 5, "grid": True},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 6},
    "legend": _LABELS | {"orient": "top", "titleFontWeight": "normal", "labelLimit": 260, "offset": 12},
    "header": _LABELS | {"labelColor": INK, "labelFontSize": 13, "labelFontWeight": "bold", "title": None},
    "title": {"anchor": "start", "frame": "group", "color": INK, "fontSize": 13, "subtitleColor": MUTED},
    "concat": {"spacing": 24},
    "mark": {"color": BLUE},
    "text": {"color": INK, "fontSize": 12},
    "rule": {"color": GREY},
    "point": {"filled": True},
    "range": {
        "category": list(PALETTE),
        "heatmap": list(SEQUENTIAL),
        "ramp": list(SEQUENTIAL),
        "diverging": list(DIVERGING),
    },
}
