"""When each binding is read: its loop, the timetable, the budget and its health."""
