#include "textflag.h"

// STEP multiplies one row of A by the three rows of B in Y12 to Y14.
#define STEP(LOAD, row, s0, s1, s2) \
	LOAD(row, X15, Y15); \
	VFMADD231PD Y15, Y12, s0; \
	VFMADD231PD Y15, Y13, s1; \
	VFMADD231PD Y15, Y14, s2

#define ROUND(LOAD) \
	LOAD(R12, X12, Y12); \
	LOAD(R13, X13, Y13); \
	LOAD(SI, X14, Y14); \
	STEP(LOAD, R8, Y0, Y4, Y8); \
	STEP(LOAD, R9, Y1, Y5, Y9); \
	STEP(LOAD, R10, Y2, Y6, Y10); \
	STEP(LOAD, R11, Y3, Y7, Y11)

#define FOUR(row, x, y) VMOVUPD (row)(AX*8), y

// ONE zeroes the other three lanes.
#define ONE(row, x, y) VMOVSD (row)(AX*8), x

// STORE sums the lanes of each of four registers, and writes the four sums.
#define STORE(a, b, c, d, offset) \
	VHADDPD b, a, a; \
	VHADDPD d, c, c; \
	VPERM2F128 $0x20, c, a, b; \
	VPERM2F128 $0x31, c, a, d; \
	VADDPD b, d, d; \
	VMOVUPD d, offset(DI)

// func tile(sums *[3][4]float64, rows *[8]*float64, n int)
TEXT ·tile(SB), NOSPLIT, $0-24
	MOVQ sums+0(FP), DI
	MOVQ rows+8(FP), SI
	MOVQ n+16(FP), CX
	MOVQ 0(SI), R8
	MOVQ 8(SI), R9
	MOVQ 16(SI), R10
	MOVQ 24(SI), R11
	MOVQ 32(SI), R12
	MOVQ 40(SI), R13
	MOVQ 56(SI), DX
	MOVQ 48(SI), SI
	VXORPD Y0, Y0, Y0
	VXORPD Y1, Y1, Y1
	VXORPD Y2, Y2, Y2
	VXORPD Y3, Y3, Y3
	VXORPD Y4, Y4, Y4
	VXORPD Y5, Y5, Y5
	VXORPD Y6, Y6, Y6
	VXORPD Y7, Y7, Y7
	VXORPD Y8, Y8, Y8
	VXORPD Y9, Y9, Y9
	VXORPD Y10, Y10, Y10
	VXORPD Y11, Y11, Y11
	XORQ AX, AX
	MOVQ CX, BX
	ANDQ $-4, BX
	JZ   rest

fours:
	PREFETCHT1 (DX)(AX*8)
	ROUND(FOUR)
	ADDQ $4, AX
	CMPQ AX, BX
	JLT  fours

rest:
	CMPQ AX, CX
	JGE  done
	ROUND(ONE)
	INCQ AX
	JMP  rest

done:
	STORE(Y0, Y1, Y2, Y3, 0)
	STORE(Y4, Y5, Y6, Y7, 32)
	STORE(Y8, Y9, Y10, Y11, 64)
	VZEROUPPER
	RET

// func addFourDots(sums *[4]float64, columns *[4]*float64, v *float64, n int)
TEXT ·addFourDots(SB), NOSPLIT, $0-32
	MOVQ sums+0(FP), DI
	MOVQ columns+8(FP), R11
	MOVQ v+16(FP), SI
	MOVQ n+24(FP), CX
	MOVQ 0(R11), R8
	MOVQ 8(R11), R9
	MOVQ 16(R11), R10
	MOVQ 24(R11), R11
	VXORPD Y0, Y0, Y0
	VXORPD Y1, Y1, Y1
	VXORPD Y2, Y2, Y2
	VXORPD Y3, Y3, Y3
	XORQ AX, AX
	MOVQ CX, BX
	ANDQ $-4, BX
	JZ   rest

fours:
	FOUR(SI, X4, Y4)
	VFMADD231PD (R8)(AX*8), Y4, Y0
	VFMADD231PD (R9)(AX*8), Y4, Y1
	VFMADD231PD (R10)(AX*8), Y4, Y2
	VFMADD231PD (R11)(AX*8), Y4, Y3
	ADDQ $4, AX
	CMPQ AX, BX
	JLT  fours

rest:
	CMPQ AX, CX
	JGE  done
	ONE(SI, X4, Y4)
	ONE(R8, X5, Y5)
	ONE(R9, X6, Y6)
	ONE(R10, X7, Y7)
	ONE(R11, X8, Y8)
	VFMADD231PD Y5, Y4, Y0
	VFMADD231PD Y6, Y4, Y1
	VFMADD231PD Y7, Y4, Y2
	VFMADD231PD Y8, Y4, Y3
	INCQ AX
	JMP  rest

done:
	VMOVUPD (DI), Y4
	STORE(Y0, Y1, Y2, Y3, 0)
	VADDPD  Y3, Y4, Y4
	VMOVUPD Y4, (DI)
	VZEROUPPER
	RET

#define LOAD_STRIP(from) \
	VMOVUPD (from), Y0; \
	VMOVUPD 32(from), Y1; \
	VMOVUPD 64(from), Y2; \
	VMOVUPD 96(from), Y3

// ADD_STRIP adds a strip times the number in Y4.
#define ADD_STRIP(from) \
	VFMADD231PD (from), Y4, Y0; \
	VFMADD231PD 32(from), Y4, Y1; \
	VFMADD231PD 64(from), Y4, Y2; \
	VFMADD231PD 96(from), Y4, Y3

// NEXT_STRIP stores a strip at DI, and moves on there and at SI. CX counts down.
#define NEXT_STRIP \
	VMOVUPD Y0, (DI); \
	VMOVUPD Y1, 32(DI); \
	VMOVUPD Y2, 64(DI); \
	VMOVUPD Y3, 96(DI); \
	ADDQ $128, DI; \
	ADDQ $128, SI; \
	SUBQ $16, CX

// func axpyStrips(dst *float64, alpha float64, x *float64, length int)
TEXT ·axpyStrips(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	VBROADCASTSD alpha+8(FP), Y4
	MOVQ x+16(FP), SI
	MOVQ length+24(FP), CX

strips:
	LOAD_STRIP(DI)
	ADD_STRIP(SI)
	NEXT_STRIP
	JGT strips
	VZEROUPPER
	RET

// func combineStrips(dst *float64, length int, x *float64, starts *int, coef *float64, columns int)
TEXT ·combineStrips(SB), NOSPLIT, $0-48
	MOVQ dst+0(FP), DI
	MOVQ length+8(FP), CX
	MOVQ x+16(FP), SI
	MOVQ starts+24(FP), R8
	MOVQ coef+32(FP), R9
	MOVQ columns+40(FP), R10

strips:
	LOAD_STRIP(DI)
	XORQ AX, AX

across:
	MOVQ (R8)(AX*8), BX
	LEAQ (SI)(BX*8), BX
	VBROADCASTSD (R9)(AX*8), Y4
	ADD_STRIP(BX)
	INCQ AX
	CMPQ AX, R10
	JLT  across
	NEXT_STRIP
	JGT  strips
	VZEROUPPER
	RET

// func prefetch(x *float64, indices *int32, count int)
TEXT ·prefetch(SB), NOSPLIT, $0-24
	MOVQ x+0(FP), SI
	MOVQ indices+8(FP), DI
	MOVQ count+16(FP), CX

next:
	MOVLQSX    (DI), AX
	PREFETCHT0 (SI)(AX*8)
	ADDQ       $4, DI
	DECQ       CX
	JGT        next
	RET
