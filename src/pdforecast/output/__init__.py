"""Writing files so that nothing of the user's is lost, a failure spoils nothing, and text stays text."""

from pdforecast.output.kinds import Destination, Kind, Output, table_output
from pdforecast.output.writing import check_outputs, write_files

__all__ = ["Destination", "Kind", "Output", "check_outputs", "table_output", "write_files"]
