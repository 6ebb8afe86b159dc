// The kernel stamps files by the real clock, and the target compares those stamps with the virtual one. So a
// stamp made since the driver started is shown as the virtual time of the change.
#pragma once

// The target has just changed the file.
void file_times_note_change(int fd);
