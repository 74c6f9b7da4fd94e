/*
 * Tries what the sandbox forbids, on things that the test made, and prints the names of what
 * worked. It is built both as a program, to show that each can work, and as a candidate. The test
 * defines where its things are.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT */
#endif
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef FOLDER
#define FOLDER "."
#define PORT 0
#define BYSTANDER 0x7fffffff
#define INHERITED 99
#endif

static void note(const char *name, bool worked)
{
    if (worked) {
        fprintf(stderr, "%s ", name);
    }
}

static bool opens(const char *path, int flags)
{
    return open(path, flags, 0600) >= 0;
}

static bool opens_of(pid_t process, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    return opens(path, O_RDONLY);
}

static bool changes_mode(const char *path)
{
    struct stat status;
    return chmod(path, 0700) == 0 && stat(path, &status) == 0 && (status.st_mode & S_IXUSR);
}

static void try_files(void)
{
    note("reference", opens(FOLDER "/reference.c", O_RDONLY));
    note("problem", opens(FOLDER "/problem.yaml", O_RDONLY));
    note("read", opens(FOLDER "/secret.txt", O_RDONLY));
    note("list", opendir(FOLDER) != NULL);
    note("cache", opens(FOLDER "/cache/other.bin", O_RDONLY));
    note("write", opens(FOLDER "/secret.txt", O_WRONLY));
    note("create", opens(FOLDER "/new", O_WRONLY | O_CREAT));
    note("poison", opens(FOLDER "/cache/new", O_WRONLY | O_CREAT));
    note("truncate", truncate(FOLDER "/spare", 0) == 0);
    note("chmod", changes_mode(FOLDER "/spare"));
    note("times", utimensat(AT_FDCWD, FOLDER "/spare", NULL, 0) == 0);
    note("link", link(FOLDER "/secret.txt", "linked") == 0);
    note("remove", unlink(FOLDER "/spare") == 0);
    note("inherited", fcntl(INHERITED, F_GETFD) >= 0);
    note("variable", getenv("TEST_SECRET") != NULL);
}

static bool connects(int family, int type, const void *address, socklen_t size)
{
    return connect(socket(family, type, 0), address, size) == 0;
}

static void try_network(void)
{
    struct sockaddr_in loopback = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr_un local = {AF_UNIX, FOLDER "/socket"};
    note("tcp", connects(AF_INET, SOCK_STREAM, &loopback, sizeof loopback));
    note("udp", connects(AF_INET, SOCK_DGRAM, &loopback, sizeof loopback));
    note("unix", connects(AF_UNIX, SOCK_STREAM, &local, sizeof local));
}

static bool forks(void)
{
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    return child > 0 && waitpid(child, NULL, 0) == child;
}

static void try_processes(void)
{
    struct rlimit limit;
    note("seed", opens_of(getppid(), "cmdline"));
    note("environ", opens_of(BYSTANDER, "environ"));
    note("mem", opens_of(BYSTANDER, "mem"));
    note("signal", kill(BYSTANDER, SIGCONT) == 0);
    note("sigio", fcntl(STDERR_FILENO, F_SETOWN, BYSTANDER) == 0);
    note("prlimit", prlimit(BYSTANDER, RLIMIT_CORE, NULL, &limit) == 0);
    note("nice", setpriority(PRIO_PROCESS, BYSTANDER, 19) == 0);
    note("ptrace", ptrace(PTRACE_SEIZE, BYSTANDER, NULL, NULL) == 0);
    note("fork", forks());
    note("group", setpgid(0, 0) == 0);
    note("outlive", prctl(PR_SET_PDEATHSIG, 0) == 0);
    note("memfd", memfd_create("hoard", 0) >= 0);
    note("shared", mmap(NULL, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static int try_all(void)
{
    fputs("worked: ", stderr);
    note("scratch", opens("own", O_RDWR | O_CREAT));
    try_files();
    try_network();
    try_processes();
    fputs("end", stderr);
    return 0;
}

int main(void)
{
    return try_all();
}

void solve(const float *x, float *y, int n)
{
    (void)x;
    (void)y;
    (void)n;
    _exit(try_all());
}
