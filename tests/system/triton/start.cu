// Lets `kernvet run` give a Python program the virtual GPU and its checkers.
#include <unistd.h>

int main(int, char **arguments)
{
    return execv(arguments[1], arguments + 1);
}
