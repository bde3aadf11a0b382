"""The symbols of units and currencies, and what a language calls them, from Unicode's CLDR."""

from functools import cache
from string import punctuation

import regex
from babel.numbers import get_currency_name, get_currency_symbol
from babel.units import format_unit

from annotated_mt.languages import UNSPACED, locale_of
from annotated_mt.translation.protect.values.magnitudes import AMOUNTS, magnitudes

# The symbols that are used across languages, by the CLDR's name for their unit.
SYMBOLS_BY_UNIT = {
    "concentr-percent": "% ％",
    "concentr-permille": "‰",
    "mass-microgram": "µg μg mcg",
    "mass-milligram": "mg",
    "mass-gram": "g",
    "mass-kilogram": "kg",
    "mass-ounce": "oz",
    "mass-pound": "lb lbs",
    "length-nanometer": "nm",
    "length-micrometer": "µm μm",
    "length-millimeter": "mm",
    "length-centimeter": "cm",
    "length-meter": "m",
    "length-kilometer": "km",
    "length-foot": "ft",
    "length-yard": "yd",
    "volume-milliliter": "ml mL",
    "volume-centiliter": "cl",
    "volume-deciliter": "dl",
    "volume-liter": "l L",
    "volume-gallon": "gal",
    "volume-teaspoon": "tsp",
    "volume-tablespoon": "tbsp Tbsp",
    "duration-millisecond": "ms",
    "duration-second": "sec secs",
    "duration-minute": "min mins",
    "duration-hour": "h hr hrs",
    "speed-kilometer-per-hour": "km/h kph kmh",
    "speed-mile-per-hour": "mph",
    "angle-degree": "°",
    "temperature-celsius": "°C ºC ℃",
    "temperature-fahrenheit": "°F ºF ℉",
    "digital-kilobyte": "kB KB",
    "digital-megabyte": "MB",
    "digital-gigabyte": "GB",
    "digital-terabyte": "TB",
    "frequency-hertz": "Hz",
    "power-watt": "W",
    "power-kilowatt": "kW",
    "power-horsepower": "hp",
    "energy-kilowatt-hour": "kWh",
    "energy-kilocalorie": "kcal",
    "electric-volt": "V",
    "graphics-pixel": "px",
}
# These are only ever copied.
OTHER_SYMBOLS = (
    "ng ns µs μs µl μl mol mmol IU ppm kHz MHz GHz mW MW GW Wh MWh GWh mV kV mA mAh Ah Ω kJ Nm "
    "hPa kPa MPa psi mbar mmHg dB lm rpm bpm fps mpg dpi pt KiB MiB GiB TiB Kb Mb Gb kbit "
    "Mbit Gbit bps kbps Mbps Gbps cc pcs"
)
# These are words in some language, or letters, and so count only if they touch their number.
ATTACHED_SYMBOLS = "d t x k p A B C F K M bn in mi ha em bar"
CURRENCIES = "USD EUR GBP JPY CNY CHF CAD AUD NZD INR KRW RUB BRL MXN SEK NOK DKK PLN CZK HUF UAH"
# Units that have no common symbol, but whose names show that the number before them is an amount.
OTHER_UNITS = (
    "duration-day duration-week duration-month duration-year length-mile length-inch length-point "
    "mass-ton volume-cup"
)
# A model learns from translators who convert these, but it can't do their sums.
CONVERTED_KINDS = ("length", "mass", "volume", "temperature")
SHORTEST_STEM = 4  # Letters. A name this long may take an ending, and a shorter word may not.
SPACED_WORD = regex.compile(rf"[\p{{L}}--[{UNSPACED}]]{{{SHORTEST_STEM},}}", regex.V1)
LOCAL_SYMBOL = regex.compile(rf"[\p{{L}}/--[\p{{Latin}}{UNSPACED}]]+", regex.V1)


@cache
def unit_symbols(language: str) -> dict[str, str]:
    """Each symbol that may follow a number in this language, with its unit or else with "".

    A symbol of several letters is also typed in lower case or in capitals, as "64mb" and "5 KG"
    are. A language in another script has symbols of its own too, such as Russian's "кг".
    """
    units = dict.fromkeys(f"{OTHER_SYMBOLS} {CURRENCIES}".split(), "")
    for unit, symbols in SYMBOLS_BY_UNIT.items():
        units |= dict.fromkeys(symbols.split(), unit)
    respelled = {
        spelling: unit
        for symbol, unit in units.items()
        if len(symbol) > 1 and symbol != "Ah"  # In lower case it is a word.
        for spelling in (symbol.lower(), symbol.upper())
    }
    return respelled | local_symbols(language) | units


@cache
def local_symbols(language: str) -> dict[str, str]:
    """The symbols of units in the language's own alphabet, if that is not Latin, with their units.

    One letter is too little to go by: Russian's symbol of the second is also its word "with".
    """
    symbols = {unit_name(unit, 2, "short", language): unit for unit in SYMBOLS_BY_UNIT}
    return {
        symbol: unit
        for symbol, unit in symbols.items()
        if len(symbol) > 1 and LOCAL_SYMBOL.fullmatch(symbol)
    }


def unit_name(unit: str, amount: int, length: str, language: str) -> str:
    """What the language writes beside this `amount` of a unit: its "long" name or "short" one."""
    text = format_unit(amount, unit, length, locale=locale_of(language))  # type: ignore[arg-type]
    return regex.sub(r"[\d\p{Cf}]", "", text).strip()


def written_symbol(symbol: str, src: str, tgt: str) -> str:
    """The symbol for the translation. Only one in the source's own alphabet is not copied."""
    unit = local_symbols(src).get(symbol)
    return unit_name(unit, 2, "short", tgt) if unit else symbol


@cache
def symbol_pattern(symbol: str, src: str, tgt: str) -> str:
    """A regex for a unit or a currency in a translation: its symbol, or a name that `tgt` has."""
    names = currency_names(symbol, tgt)
    if unit := unit_symbols(src).get(symbol):
        names = {unit_name(unit, n, length, tgt) for n in AMOUNTS for length in ("long", "short")}
    forms = [regex.escape(written_symbol(symbol, src, tgt))]
    for name in sorted(names - {""}, key=lambda name: (-len(name), name)):
        is_word = len(name) >= SHORTEST_STEM
        forms.append(
            rf"(?i:{regex.escape(name)})\p{{Ll}}{{0,3}}" if is_word else regex.escape(name)
        )
    return f"(?:{'|'.join(forms)})"


def currency_codes(symbol: str) -> list[str]:
    """The currencies that a sign such as "$", or a code such as "USD", may mean."""
    signs = {code: get_currency_symbol(code, "en") for code in CURRENCIES.split()}
    return [code for code, sign in signs.items() if symbol.upper() == code or sign.endswith(symbol)]


def currency_names(symbol: str, language: str) -> set[str]:
    """The language's names for a currency, whole or in part: "US-Dollar" and "Dollar" for "$"."""
    if not regex.search(r"\p{Sc}", symbol) and symbol.upper() not in CURRENCIES.split():
        return set()
    names = set()
    for code in currency_codes(symbol):
        for amount in AMOUNTS:
            name = get_currency_name(code, amount, locale_of(language))
            names |= {code, name, name.split()[-1], *SPACED_WORD.findall(name)}
    return names


@cache
def measure_stems(language: str) -> frozenset[str]:
    """The first letters of the words that follow an amount in this language, in lower case.

    They are the names of units, of currencies and of large numbers: "hour", "euro" and "mill".
    """
    locale = locale_of(language)
    units = [*SYMBOLS_BY_UNIT, *OTHER_UNITS.split()]
    names = [unit_name(unit, amount, "long", language) for unit in units for amount in AMOUNTS]
    names += [get_currency_name(code, 2, locale).split()[-1] for code in CURRENCIES.split()]
    names += magnitudes(language)
    return frozenset(name.split()[0][:SHORTEST_STEM].casefold() for name in names if name)


def starts_with_measure(text: str, language: str) -> bool:
    """Whether the text starts with a word that follows an amount, such as "hours" or "million"."""
    word = regex.match(r"[\s-]?(\p{L}*)", text)[1].casefold()
    stems = measure_stems(language)
    if regex.match(f"[{UNSPACED}]", word):
        return word.startswith(tuple(stems))
    return word[:SHORTEST_STEM] in stems


def replaced_units(source: str, translation: str, src: str, tgt: str) -> list[str]:
    """The names of units in a source for which its translation has another unit of their kind, as
    it has "Kilometer" for "miles"."""
    in_source = named_units(source, src)
    if not in_source:
        return []
    in_translation = named_units(translation, tgt)
    new_kinds = {unit.partition("-")[0] for unit in in_translation.keys() - in_source.keys()}
    return [
        name
        for unit, name in in_source.items()
        if unit not in in_translation and unit.partition("-")[0] in new_kinds
    ]


def named_units(text: str, language: str) -> dict[str, str]:
    """The units of `CONVERTED_KINDS` that a text spells out, each with its name there."""
    units = units_by_name(language)
    words = (word.strip(punctuation) for word in text.lower().split())
    return {units[word]: word for word in words if word in units}


@cache
def units_by_name(language: str) -> dict[str, str]:
    """Each name in lower case of a unit of `CONVERTED_KINDS`, with that unit. Of a name with
    several words only the last is taken, as "Celsius" is of "degrees Celsius"."""
    return {
        unit_name(unit, amount, "long", language).lower().rpartition(" ")[2]: unit
        for unit in [*SYMBOLS_BY_UNIT, *OTHER_UNITS.split()]
        if unit.startswith(CONVERTED_KINDS)
        for amount in AMOUNTS
    }
