"""ReportJudger: is what the matcher retrieves relevant, and what it ranks last irrelevant?"""
