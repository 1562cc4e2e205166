import os, types
K=types.SimpleNamespace(tf=.1,hy=1.,asd=5.,st=-.5,ssd=1.5,wm=48,shc=8,tc=10.,hfsd=1.,tsd=2.,damp=.7,v=0,it1=14,it2=6,blk=500,hold=3,mk0=6,sh0=5,infl=1.,gp=0,stop=.3,small=30,off='',shapes='gaussian,matern32',x=1.,y=1.,z=0.)
for kv in os.environ.get('O','').split():
    k,v=kv.split('='); setattr(K,k,type(getattr(K,k))(v))
