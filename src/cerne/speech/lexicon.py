"""Word lists, without accents. Capitals settle most doubts; these settle the rest, and lower-case chat."""

from cerne.speech.letters import any_of, words

FUNCTION_WORDS = words("""
    a o as os um uma uns umas de do da dos das em no na nos nas num numa por pelo pela para ao aos com sem sobre entre
    ate e eh ou mas nem que se como quando onde porque pois porem qual quais quem quanto eu ele ela eles elas voce
    voces me te mim meu minha meus minhas seu sua seus suas nosso nossa dele dela esse essa esses essas isso este esta
    isto aquele aquela aquilo disso desse dessa nesse nessa neste nesta aqui ai ali la ca nao sim ja ainda tambem so
    muito mais menos entao assim agora hoje ontem amanha desde ha faz sempre nunca mesmo tudo todo toda todos nada algo
    algum alguma outro outra semana mes ano anos dia dias atualmente recentemente perto longe depois antes durante viu
    ne ok kkk kkkk rs tipo sou estou era foi fui tenho tem tinha vou vai quero queria preciso gostaria posso pode podem
    consigo moro trabalho gosto fiz comprei recebi acho sei falo uso prefiro anota anote obrigado obrigada favor oi ola
    bom boa cade demais an the of to in on at by for from with without about into and or but nor if then than so that
    this these those there here i you he she it we they my your his her its our their him us them myself am is are was
    were be been being does did have has had will would should can could may might must what which who when where why
    how not yes any some very too also just much many now today yesterday tomorrow last next since because though
    although while after before anymore again already still currently recently actually really always never please
    thanks thank hi hello hey btw lol near all both every each other another such something anything everything nothing
    one ones need want live work like love ago instead either ever yet right back over out up down around during until
    more most well even only
""")

GIVEN_NAMES = words("""
    adriana adriano alessandra alex alexandre alice aline amanda ana anderson andre andrea andreia angela antonia
    antonio arthur artur augusto barbara beatriz bernardo beto bia bianca breno bruna bruno caio camila carina carla
    carlos carol carolina caroline catarina cecilia celia cesar cicero cintia clara claudia claudio cristiane cristiano
    cristina daniel daniela danilo davi debora denise diego diogo douglas edson eduarda eduardo elaine eliane elias
    elisa emerson enzo erica everton fabiana fabio fabricio fatima felipe fernanda fernando filipe flavia flavio
    francisca francisco gabi gabriel gabriela geraldo gilberto giovana gisele guilherme gustavo heitor helena heloisa
    henrique hugo iara igor ines isabel isabela ivan ivone jaqueline jefferson jessica joana joao joaquim jonas jorge
    jose josefa julia juliana juliano julio karina kelly lara larissa laura leandro leila leo leonardo leticia lia
    livia lorena luan luana lucas lucia luciana luciano luis luisa luiz luiza manoel manuel manuela marcela marcelo
    marcia marcio marco marcos maria mariana marina mario marta mateus matheus mauricio mauro michele miguel milena
    monica murilo natalia nelson nicolas otavio pablo patricia paula paulo pedro priscila rafael rafaela raimundo
    raquel regina renan renata renato ricardo rita roberta roberto rodrigo rogerio ronaldo rosa rosana sabrina samuel
    sandra sara sebastiao sergio silvia simone sofia sonia sueli tais talita tania tatiana teresa thais thiago tiago
    valeria vanessa vera victor vinicius vitor vitoria viviane wagner wellington wesley william yasmin aaron adam ahmed
    aisha alan alfred ali amy andrew anna anne anthony ashley ben benjamin beth brandon brian charles charlotte chen
    chloe chris christopher claire dan dave david deborah diana donna ed elena elizabeth ella emily emma eric ethan
    fred george greg hannah harry helen henry ian isabella jack jacob jake james jane jared jason jeff jen jennifer
    jenny jim joe john jonathan joseph josh joshua julian julie justin karen kate katie kevin kim kyle lauren liam lily
    linda lisa liz lucy luke mary matt matthew megan melissa mia michael michelle mike ming mohamed mohammed nancy
    natalie nathan ned nick nicole nina noah oliver olivia omar patrick paul peter priya rachel raj rebecca richard
    robert ryan sam samantha sarah scott sean sebastian sophia sophie stephanie stephen steve steven susan ted thomas
    tim tom tony tyler vivian wei zoe abby alicia becky carl craig dana derek doug edward erin gary heather jamie jess
    joan jon kathy keith ken marcus martin meg neil pete phil rob ron ruth shannon tina todd tracy wendy zach
""")

NOT_NAMES = words("""
    cliente titular dono dona responsavel gerente comprador compradora novo nova mae pai filho filha esposa marido
    irmao irma amigo amiga unico unica primeiro primeira proprio propria autor autora pessoa usuario assinante problema
    lugar suporte pessoal senhor senhora errado errada certo correto sujo negativado limpo grande comum dificil
    diferente igual completo segredo urgente brasileiro brasileira portugues portuguesa cancelar ajuda pedido atendente
    falar volta sorry livid desperate frantic nuts broke beat fed thirsty sleepy lazy lucky cold hot old young fine
    good great happy glad sad angry mad upset sick ill busy ready sure new late done back home free afraid okay unable
    able aware unhappy hungry stuck lost wrong correct incorrect missing spelled misspelled different long short hard
    common private important urgent crazy stupid alone awake single open available online offline terrible awful
    american canadian brazilian mexican german indian italian australian french dutch greek asian african european
    russian korean christian muslim catholic hindu vegan vegetarian allergic diabetic pregnant gold silver platinum
    premium vip admin root user test customer help cancel whenever later asap anytime maybe soon tonight directly first
    crazy monday tuesday wednesday thursday friday saturday sunday segunda terca quarta quinta sexta sabado
    domingo orcamento boleto
""")

CITIES = any_of("""
    sao paulo, sp, sampa, rio(?: de janeiro| branco)?, rj, belo horizonte, bh, brasilia, salvador, fortaleza, recife,
    olinda, curitiba, porto alegre, poa, porto velho, manaus, belem, goiania, campinas, santos, sao luis, maceio,
    natal, teresina, joao pessoa, aracaju, cuiaba, campo grande, florianopolis, floripa, vitoria, palmas, macapa,
    boa vista, niteroi, guarulhos, osasco, sorocaba, ribeirao preto, uberlandia, londrina, maringa, joinville,
    blumenau, juiz de fora, bauru, santo andre, sao bernardo(?: do campo)?, sao jose(?: dos campos| do rio preto)?,
    jundiai, piracicaba, contagem, pelotas, caxias(?: do sul)?, feira de santana, campina grande, petropolis, caruaru,
    ilheus, vila velha, foz do iguacu, lisboa, porto, coimbra, braga, luanda, maputo, londres, nova (?:york|iorque),
    new york(?: city)?, nyc, los angeles, chicago, san (?:francisco|diego|jose|antonio), seattle, portland, boston,
    austin, dallas, houston, denver, phoenix, atlanta, miami, orlando, philadelphia, washington, detroit, nashville,
    minneapolis, las vegas, brooklyn, toronto, vancouver, montreal, ottawa, calgary, london, manchester, leeds,
    bristol, liverpool, edinburgh, glasgow, dublin, paris, berli[nm], munich, hamburg, amsterdam, madrid?, barcelona,
    lisbon, rom[ea], milan, zurich, vienna, prague, warsaw, stockholm, oslo, copenhagen, tokyo, seoul, singapore,
    sydney, melbourne, auckland, mumbai, delhi, bangalore, dubai, lagos, nairobi, cape town, buenos aires, santiago,
    bogota, lima, mexico city, praia grande, sao goncalo, duque de caxias, nova iguacu, sao carlos, santa maria,
    ponta grossa, montes claros, volta redonda, serra negra, balneario camboriu, cabo frio, anapolis, sobral, mossoro
""")

COUNTRIES = any_of("""
    bra[sz]il, portugal, angola, mocambique, argentina, chile, urugua[iy], paragua[iy], colombia, peru,
    mexico(?! city), canada, eua, estados unidos, usa?, united (?:states|kingdom), uk, reino unido, england,
    inglaterra, scotland, ireland, irlanda, france, franca, germany, alemanha, spain, espanha, italy, italia,
    netherlands, holanda, switzerland, suica, sweden, norway, poland, india, china, japan, japao, australia,
    new zealand, nova zelandia, south africa, nigeria
""")

NOT_PLACES = words("""
    casa edificio residencial vila jardim conjunto manha tarde noite debito credito apartamento ap apto condominio
    predio sitio chacara fazenda centro interior litoral zona bairro cidade capital frente cima baixo area regiao andar
    terreo fundos exterior republica kitnet roca praia paz comunidade rua lugar primeiro segundo terceiro quarto ultimo
    familia town city downtown apartment house suburbs fear hope peace denial constant rural student terminal
    production prod staging main master dev step plan plano pix boleto cartao python java javascript typescript rust go
    kotlin react vue angular svelte django flask fastapi rails node postgres postgresql mysql sqlite mongodb mongo
    redis kafka docker kubernetes k8s aws azure gcp github gitlab jira slack notion linux ubuntu windows mac macos
    android ios iphone vim neovim emacs vscode cursor vite webpack pnpm yarn npm poetry uv gmail outlook excel chrome
    firefox google microsoft amazon meta apple stripe vercel vivo claro tim nubank itau marketing sales engineering
    finance support rh ti hr qa january february march april may june july august september october november december
""")

NOT_EMPLOYERS = words("""
    casa home area parte setor periodo turno horario escritorio hospital escola loja centro rua campo roca madrugada
    manha tarde noite sabado domingo fim final computador notebook celular projeto sistema equipe time regime escala
    empresa night nights weekends free myself office school hours minutes days months years tech finance sales fun
    money scale
""")

JOBS = any_of("""
    (?:advogad|arquitet|engenheir|enfermeir|medic|psicolog|biolog|fotograf|veterinari|farmaceutic|cozinheir|pedreir)[oa],
    (?:empresari|bancari|secretari|estagiari|tecnic|mecanic|cabeleireir|confeiteir|caminhoneir|bombeir|autonom)[oa],
    (?:professor|desenvolvedor|programador|contador|vendedor|consultor|administrador|pesquisador|tradutor|corretor)a?,
    (?:diretor|coordenador|servidor|escritor|entregador|pintor|produtor)a?, aposentad[oa], dentista, motorista,
    analista, jornalista, nutricionista, fisioterapeuta, eletricista, cientista, economista, recepcionista, estudante,
    gerente, policial, designer, dev, chef, pilot[oa]?, terapeuta, comerciante, freelancer, nurse, doctor, physician,
    surgeon, dentist, teacher, lawyer, attorney, engineer, developer, programmer, architect, accountant, analyst,
    scientist, researcher, manager, consultant, student, writer, journalist, editor, photographer, artist, musician,
    therapist, psychologist, pharmacist, veterinarian, vet, electrician, plumber, carpenter, mechanic, driver,
    firefighter, paramedic, officer, librarian, translator, recruiter, director, founder, cto, ceo, sre, specialist,
    coordinator, assistant, administrator, technician, barista, baker, farmer, realtor, instructor, lead
""")

TIERS = any_of("""
    basico, basic, essencial, essentials?, padrao, standard, pro, profissional, professional, premium, plus, max, ultra,
    empresarial, enterprise, business, teams?, starter, free, gratuito, gratis, lite, light, gold, ouro, silver, prata,
    bronze, platinum, diamante, familia, familiar, family, individual, duo, anual, annual, yearly, mensal, monthly,
    trimestral, semestral, avancado, advanced, intermediario, completo, master, vip, unlimited, ilimitado, growth
""")

MONTHS = any_of("""
    janeiro, fevereiro, marco, abril, maio, junho, julho, agosto, setembro, outubro, novembro, dezembro, jan(?:uary)?,
    feb(?:ruary)?, mar(?:ch)?, apr(?:il)?, may, june?, july?, aug(?:ust)?, sept?(?:ember)?, oct(?:ober)?, nov(?:ember)?,
    dec(?:ember)?
""")

PETS = any_of("""
    cachorr(?:inh)?[oa]s?, cao, caes, cadela, gat(?:inh)?[oa]s?, coelh[oa]s?, papagaio, calopsita, tartaruga, dogs?,
    cats?, pupp(?:y|ies), kittens?, rabbits?, parrots?, hamsters?, turtles?, horses?, labrador, poodle, beagle, pug,
    bulldog, golden(?: retriever)?, vira-lata
""")
