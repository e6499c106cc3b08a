"""Writes days.txt and testdata/compared.txt from the Python package `holidays` (MIT licence).

Run it in this folder before each release, and bring `announced` in holidays.go up to date.
"""
import datetime
import warnings

import holidays

# The lists for which rickar/cal has no rules, or wrong ones. A star stands for each of a country's regions.
LISTED = """AE AR AU-* BG BJ CA CA-* CH CH-* CN DE-MV DK ES-* GB-* GR HU ID IL IN IS KE KR LU MW MX NL NZ RS RU SG SK TH TR UA
US-*""".split()
# The lists that holidays.go works out. The test compares them with this package's.
COMPARED = "AT BE BR CY CZ DE DE-* EE ES FI FR GB HR IE IT JP LT LV MT NC NO PL PT RO SE SI US ZA".split()
OPTIONS = {
    "CA": {"categories": ("public", "government")},  # the federal holidays
    "GB": {"subdiv": "ENG"},
    "SE": {"categories": ("public", "de_facto"), "include_sundays": False},
}
LAST_YEAR = {"IN": 2035}  # the package has no Hindu dates after it


def expand(names):
    for name in names:
        country = name[:2]
        regions = holidays.country_holidays(country).subdivisions if name.endswith("*") else None
        yield from (f"{country}-{r}" for r in regions if len(r) <= 3) if regions else [name]


def days_of(name, year):
    country, _, region = name.partition("-")
    days = set(getattr(holidays, country)(years=year, **{"subdiv": region or None} | OPTIONS.get(name, {})))
    if country == "RU" and year > 2025:
        # The package has these only from each year's decree. By the Labour Code, a holiday on a weekend after January moves to the next working day.
        for day in sorted(d for d in days if d.month > 1 and d.weekday() > 4):
            days.add(day + datetime.timedelta(7 - day.weekday()))
    return sorted(d for d in days if d.year == year)


def write(path, names, first, last):
    with open(path, "w") as out:
        print(f"# Written by generate.py from holidays {holidays.__version__}, by Vacanza Team and contributors. Each line: list, year, days as MMDD.", file=out)
        for name in names:
            for year in range(first, min(last, LAST_YEAR.get(name, last)) + 1):
                print(name, year, *(f"{d:%m%d}" for d in days_of(name, year)), file=out)


warnings.simplefilter("ignore")
listed = list(expand(LISTED))
write("days.txt", listed, 2020, 2040)
write("testdata/compared.txt", [name for name in expand(COMPARED) if name not in listed], 2026, 2035)
