/* terminal.h: shows text that a backend wrote. */
#pragma once

/* Prints it, and ends the line. On a terminal, control characters other than line ends and tabs are replaced,
 * so that the text cannot drive it; into a pipe or a file it goes unchanged. */
void terminal_print(const char *text);
