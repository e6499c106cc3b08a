# A calendar's stored copy. Every later version must read it whole.
format: "1"
calendar: classes
source: 0123456789abcdef01234567
fetchedAt: "2027-03-01T08:00:00.5Z"
from: "2026-12-31T08:00:00Z"
until: "2027-05-30T08:00:00Z"
occurrences: '{"fixed":[[1803891600,3600]],"floating":[[1803945600,86400,0,0],[1804032000,86400,0,1804030000]],"counts":{"hub: (\\d+)":[4,-1,2]}}'
