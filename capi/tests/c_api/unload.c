// The shared library stays loaded after `dlclose`, since the JIT's signal handlers are in it.
#include <dlfcn.h>

int main(int count, char **arguments) {
    void *library = dlopen(arguments[count - 1], RTLD_NOW);
    return !library || dlclose(library) || !dlopen(arguments[count - 1], RTLD_NOW | RTLD_NOLOAD);
}
