"""From files to cells: everything that does not depend on the study or the platform."""
