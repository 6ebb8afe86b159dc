/* The harness library shares an executable with the code under test. Its code keeps to a section of its own,
   so that the runtime can tell its frames from the target's. */
SECTIONS { jostle_text 0 : { *(.text .text.*) } }
