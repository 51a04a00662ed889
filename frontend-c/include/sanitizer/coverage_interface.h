/* What the run-time libraries do with the coverage that guards record. */
#ifndef SANITIZER_COVERAGE_INTERFACE_H
#define SANITIZER_COVERAGE_INTERFACE_H

#include <sanitizer/common_interface_defs.h>

void __sanitizer_cov_dump(void);
void __sanitizer_cov_reset(void);
void __sanitizer_dump_coverage(const uintptr_t *__addresses, uintptr_t __count);

#endif
