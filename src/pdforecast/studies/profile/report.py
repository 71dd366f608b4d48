"""The report of a cohort's profile."""

import pandas as pd

from pdforecast.pages.page import Page
from pdforecast.studies.profile.study import Profile
from pdforecast.studies.report import Report


class ProfileReport(Report, Profile):
    """A cohort's columns, visit schedule, follow-up and score trajectories."""

    def tables(self) -> dict[str, pd.DataFrame]:
        names = ("columns", "groups", "schedule", "retention", "follow_up", "trajectories")
        return {f"{name}.csv": getattr(self, name) for name in names}

    def page(self) -> Page:
        from pdforecast.studies.profile.page import profile_page  # this loads Altair

        return profile_page(self)
