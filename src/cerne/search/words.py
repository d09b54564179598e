"""Word lists for Portuguese and English."""


def _pairs(text: str) -> dict[str, str]:
    return {
        short: full.strip()
        for entry in text.split(",")
        for shorts, full in [entry.split("=")]
        for short in shorts.split()
    }


CHAT_SPELLING = _pairs(
    """
    vc voce=você, vcs voces=vocês, q=que, oq oque=o que, pq=por que, qto qnto qt qnt=quanto, qtos qntos qts=quantos,
    qta qnta=quanta, qtas qntas=quantas, qdo qnd qndo qd=quando, ql=qual, qq qlqr qlq=qualquer, qm=quem, qr=quer,
    qro=quero, cmo=como, cmg=comigo, pra=para, pras=para as, tb tbm tmb=também, td=tudo, tds=todos, hj=hoje,
    amn=amanhã, agr=agora, dps=depois, mt mto=muito, mta=muita, msm=mesmo, msg=mensagem, ñ nao naum=não, eh=é,
    ta tá=está, tô=estou, tava=estava, kd cade=cadê, ngm=ninguém, nd=nada, blz=beleza, vlw=valeu, obg=obrigado,
    pfv pfvr=por favor, hr=hora, hrs=horas, fds=fim de semana, sab=sábado, pgto pagto=pagamento, vlr=valor,
    qtd qtde=quantidade, nf nfe=nota fiscal, zap wpp=whatsapp, cel=celular, tel=telefone, tam=tamanho,
    u=you, ur=your, pls plz=please, thx=thanks, abt=about, bc cuz=because, acct=account, pwd pw=password,
    info=information, tmrw=tomorrow, wat wut=what, hw=how, wanna=want to, gonna=going to
    """
)
"""What people type, and what it stands for."""

STOP_WORDS = frozenset(
    """
    a o as os um uma uns umas de do da dos das dum duma em no na nos nas num numa por pelo pela pelos pelas para ao aos
    com sem sob sobre entre ate e ou mas nem que se como quando onde porque pois qual quais quem quanto quanta quantos
    quantas cujo cuja eu tu ele ela eles elas voce voces me te lhe lhes mim comigo meu minha meus minhas teu tua seu sua
    seus suas nosso nossa nossos nossas dele dela deles delas este esta estes estas esse essa esses essas aquele aquela
    aqueles aquelas isto isso aquilo deste desta desse dessa disso disto neste nesta nesse nessa nisso lo la los las
    ser sou somos sao era eram foi foram fui sera serao seria seja sejam sendo sido estar estou estamos estao estava
    ter tenho tem temos tinha tive teve tenha ha haver vai vou vao vamos posso pode podem poderia consigo
    nao sim ja ainda tambem so muito muita mais menos entao assim ai aqui ali algum alguma alguns algumas algo
    oi ola favor obrigado obrigada gostaria queria quero saber ne cade
    an the of to in on at by for from with without about into as and or but nor if then than so that this these those
    there here i you he she it we they my your his her its our their mine yours him us them myself
    am is are was were be been being does did doing have has had having will would shall should can could may might must
    what which who whom whose when where why how not yes any some very too also just much many
    s t d m ll re ve don doesn didn isn aren wasn won dont doesnt didnt cant im ive whats
    hi hello hey please thanks thank
    """.split()  # noqa: SIM905
)
"""Without accents."""
