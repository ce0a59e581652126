"""The letter that tells an applicant of a decline.

`issuing` says which letter a decision gets, and keeps it. `facts` and `reasons` work out what it
says, `template` writes it, and `drafts` marks one that is not fit to send.
"""
