/* alignas and alignof, which are keywords from C23 on. */
#ifndef __LUFFER_STDALIGN_H
#define __LUFFER_STDALIGN_H

#if __STDC_VERSION__ < 202311L
#define alignas _Alignas
#define alignof _Alignof
#endif
#define __alignas_is_defined 1
#define __alignof_is_defined 1

#endif
