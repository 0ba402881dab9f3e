"""The sizes past which input is refused; docs/files.md states them."""

MAX_TEXT_BYTES = 8 * 2**30
MAX_JSON_BYTES = 2 * 2**30  # Parsed JSON takes several times its size in memory.
MAX_PACKING = 200  # Tables of prices shrink 3 to 30 times.
FREELY_PACKED_BYTES = 2**26
MAX_SHEET_CELLS = 50_000_000
FREE_SHEET_CELLS = 1_100_000  # A sheet may span so many however few of them are filled.
MAX_COLUMNS = 10_000
MAX_ROWS = 500_000_000
MAX_BARS_A_MARKET = 5_000_000
MAX_BARS = 200_000_000
MAX_GAP_YEARS = 10
