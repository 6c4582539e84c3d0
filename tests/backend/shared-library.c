// The linker lets no displacement reach an exported symbol, even one that is promised not to be interposed.
// RUN: trueline cc -O2 -fPIC -fno-semantic-interposition -shared -DLIBRARY %s -o libown.so
// RUN: cc -fno-pie -no-pie %s ./libown.so -o main && ./main
int counter(void);
void *address_of_counter(void);

#ifdef LIBRARY
int counter(void) { return 7; }
void *address_of_counter(void) { return counter; }
#else
int main(void) { return address_of_counter() != counter; }
#endif
