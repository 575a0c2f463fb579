#include "go_asm.h"
#include "textflag.h"

// KEEP clears in alive the buckets that do not accept the 32 bytes at source.
// Y0 and Y1 hold the tables of low and high halves, and Y2 has 0x0f in each byte.
#define KEEP(source, alive) \
	VMOVDQU source, Y3       \
	VPSRLW  $4, Y3, Y4       \
	VPAND   Y2, Y3, Y3       \
	VPAND   Y2, Y4, Y4       \
	VPSHUFB Y3, Y0, Y3       \
	VPSHUFB Y4, Y1, Y4       \
	VPAND   Y3, alive, alive \
	VPAND   Y4, alive, alive

// func vector(s *sieve, text string) uint64
TEXT ·vector(SB), NOSPLIT, $0-32
	MOVQ         s+0(FP), DI
	MOVQ         text_base+8(FP), SI
	MOVQ         sieve_width(DI), CX
	ADDQ         $sieve_halves, DI
	MOVQ         $0x0f, AX
	VMOVQ        AX, X2
	VPBROADCASTB X2, Y2
	VPCMPEQB     Y5, Y5, Y5
	VPCMPEQB     Y6, Y6, Y6

offset:
	VBROADCASTI128 (DI), Y0
	VBROADCASTI128 16(DI), Y1
	KEEP((SI), Y5)
	KEEP(32(SI), Y6)
	ADDQ           $32, DI
	INCQ           SI
	DECQ           CX
	JNZ            offset

	// A place passes unless it has no bucket left.
	VPXOR     Y0, Y0, Y0
	VPCMPEQB  Y0, Y5, Y5
	VPCMPEQB  Y0, Y6, Y6
	VPMOVMSKB Y5, AX
	VPMOVMSKB Y6, BX
	SHLQ      $32, BX
	ORQ       BX, AX
	NOTQ      AX
	VZEROUPPER
	MOVQ      AX, ret+24(FP)
	RET
