/* What AddressSanitizer's run-time library offers a program. */
#ifndef SANITIZER_ASAN_INTERFACE_H
#define SANITIZER_ASAN_INTERFACE_H

#include <sanitizer/common_interface_defs.h>

/* An allocator of the program's own says which of its bytes may be touched. */
void __asan_poison_memory_region(const volatile void *__address, size_t __size);
void __asan_unpoison_memory_region(const volatile void *__address, size_t __size);
int __asan_address_is_poisoned(const volatile void *__address);
void *__asan_region_is_poisoned(void *__address, size_t __size);

#ifdef __SANITIZE_ADDRESS__
#define ASAN_POISON_MEMORY_REGION(address, size) __asan_poison_memory_region((address), (size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) __asan_unpoison_memory_region((address), (size))
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

/* What is known of an address. */
void __asan_describe_address(void *__address);
const char *__asan_locate_address(void *__address, char *__name, size_t __room, void **__start, size_t *__size);
size_t __asan_get_alloc_stack(void *__address, void **__trace, size_t __room, int *__thread_id);
size_t __asan_get_free_stack(void *__address, void **__trace, size_t __room, int *__thread_id);
void __asan_get_shadow_mapping(size_t *__scale, size_t *__offset);

/* The fault that is being reported. */
int __asan_report_present(void);
void *__asan_get_report_pc(void);
void *__asan_get_report_bp(void);
void *__asan_get_report_sp(void);
void *__asan_get_report_address(void);
int __asan_get_report_access_type(void);
size_t __asan_get_report_access_size(void);
const char *__asan_get_report_description(void);
void __asan_report_error(void *__pc, void *__bp, void *__sp, void *__address, int __is_write, size_t __size);
void __asan_set_death_callback(void (*__callback)(void));
void __asan_set_error_report_callback(void (*__callback)(const char *));

/* For a collector that scans stacks: locals may be in frames that the library lends. */
void *__asan_get_current_fake_stack(void);
void *__asan_addr_is_in_fake_stack(void *__stack, void *__address, void **__start, void **__end);

void __asan_handle_no_return(void);
void __asan_print_accumulated_stats(void);
int __asan_update_allocation_context(void *__address);

/* A program may define these. */
void __asan_on_error(void);
const char *__asan_default_options(void);
const char *__asan_default_suppressions(void);

#endif
