"""The chart in docs/performance.md: a row of dots for each workload, on a logarithmic scale."""
import math

LEFT, DECADE, ROW, TOP = 150, 110, 20, 56
LOWEST, HIGHEST = -3, 3
COLOURS = ["#0b6e4f", "#08a0a0", "#d1495b", "#edae49", "#7b6d8d"]


def place(ratio: float) -> float:
    return round(LEFT + (min(max(math.log10(ratio), LOWEST), HIGHEST) - LOWEST) * DECADE, 1)


def draw(series: dict[str, dict[str, float | None]]) -> str:
    """`series` has each contender's speed, as a multiple of real bash's, by workload."""
    names = list(next(iter(series.values())))
    width, bottom = place(10**HIGHEST) + 30, TOP + ROW * len(names)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 46}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{place(1)}" y="{bottom + 36}" text-anchor="middle">speed as a multiple of real bash\'s (further right is faster)</text>',
    ]
    for power in range(LOWEST, HIGHEST + 1):
        x = place(10**power)
        parts.append(f'<path d="M{x} {TOP - 12}V{bottom}" stroke="{"#ddd" if power else "black"}"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{10**power:g}×</text>')
    for row, name in enumerate(names):
        y = TOP + ROW * row
        parts.append(f'<text x="10" y="{y + 4}">{name}</text><path d="M{LEFT} {y}H{width - 30}" stroke="#f2f2f2"/>')
    for index, ((label, ratios), colour) in enumerate(zip(series.items(), COLOURS)):
        x = LEFT + 140 * index
        dots = [(x, 20)] + [(place(ratios[name]), TOP + ROW * row) for row, name in enumerate(names) if ratios[name]]
        circles = "".join(f'<circle cx="{cx}" cy="{cy}" r="5"/>' for cx, cy in dots)
        parts.append(f'<g fill="{colour}" opacity=".85">{circles}</g><text x="{x + 10}" y="24">{label}</text>')
    return "\n".join([*parts, "</svg>\n"])
