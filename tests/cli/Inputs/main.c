#include <stdio.h>
#ifndef GREETING
#define GREETING "answer"
#endif
int answer(void);
int main(int count, char **arguments) {
  printf("%s %d %s\n", GREETING, answer(), arguments[count - 1]);
  return count - 1;
}
